#include "model/hub/fetcher.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "diagnosis/protocol/observation.hpp"
#include "model/gguf_choice.hpp"
#include "model/skeleton_archive.hpp"
#include "support/spawn.hpp"
#include "support/terminal.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

// Gives the lines that are not progress.
std::string follow_progress(int descriptor, const HubFetcher::ProgressHandler& on_progress) {
  std::string unread;
  std::string other;
  while (read_some(descriptor, unread)) {
    for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos;
         unread.erase(0, end + 1)) {
      if (unread.starts_with(fetch_progress_mark)) {
        on_progress(unread.substr(fetch_progress_mark.size(), end - fetch_progress_mark.size()));
      } else if (unread.starts_with(fetch_notice_mark)) {
        print_notice(unread.substr(fetch_notice_mark.size(), end - fetch_notice_mark.size()));
      } else {
        other += unread.substr(0, end + 1);
      }
    }
  }
  return other + unread;
}

[[noreturn]] void throw_fetch_failure(const Ending& ending, const std::string& output) {
  const std::string said(last_line(output));
  if (ending.exit_code == fetch_exit_usage) throw UsageError(said);
  if (ending.exit_code == 127 && contains(said, "libcurl")) {
    throw Error(
        "reading from a hub needs libcurl: install libcurl4 on Debian and Ubuntu, or libcurl "
        "elsewhere");
  }
  if (ending.signal) throw Error("archreg-fetch was ended by " + signal_name(*ending.signal));
  throw Error(said.empty() ? "archreg-fetch ended without an answer" : said);
}

}  // namespace

std::string HubFetcher::run_program(const HubReference& reference, const FileChoice& choice,
                                    ModelCode code, const ProgressHandler& on_progress) {
  const Descriptor output(memfd_create("archreg-fetched", MFD_CLOEXEC));
  if (!output) throw_system_error("cannot start archreg-fetch");
  const Pipe lifeline = make_pipe();
  Pipe messages = make_pipe();
  Strings command{installation_.program("fetch"),
                  reference.repository,
                  reference.revision,
                  reference.folder,
                  reference.quant,
                  settings_.cache_dir,
                  settings_.refresh ? "refresh" : "reuse",
                  code == ModelCode::trusted ? "trusted" : "untrusted",
                  fmt::format("{}", is_hub_down_ ? 0 : settings_.hub_patience)};
  std::ranges::copy(choice.words(), std::back_inserter(command));
  const pid_t child = spawn({std::move(command), environment_.assignments(), lifeline.reader.get(),
                             output.get(), messages.writer.get()});
  messages.writer.reset();
  const std::string said = follow_progress(messages.reader.get(), on_progress);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  Ending ending;
  ending.take_wait_status(status);
  if (ending.exit_code == fetch_exit_outage) is_hub_down_ = true;
  if (!ending.is_clean()) throw_fetch_failure(ending, said);
  std::string bytes;
  lseek(output.get(), 0, SEEK_SET);
  while (read_some(output.get(), bytes)) {
  }
  return bytes;
}

Strings HubFetcher::Files::paths() const {
  Strings all;
  for (const SkeletonFile& file : skeleton.files) all.push_back(file.path);
  return all;
}

HubFetcher::Files HubFetcher::fetch_files(const HubReference& reference, const FileChoice& choice,
                                          ModelCode code, const ProgressHandler& on_progress) {
  const TraceSpan span("model", "fetch", reference.text());
  const auto show = [&](const std::string& step) {
    on_progress(fmt::format("reading {}: {}", reference.root(), step));
  };
  show("its list of files");
  has_fetched_ = true;
  const std::string bytes = run_program(reference, choice, code, show);
  const std::string commit = bytes.substr(0, bytes.find('\n'));
  auto skeleton =
      unpack_skeleton(std::string_view(bytes).substr(std::min(commit.size() + 1, bytes.size())));
  if (!skeleton || skeleton->files.empty()) throw Error("archreg-fetch ended without an answer");
  skeleton->root = reference.root();
  return {commit, std::move(*skeleton)};
}

std::vector<HubModel> HubFetcher::fetch(const HubReference& reference, ModelCode code,
                                        const ProgressHandler& on_progress) {
  const Files files = fetch_files(reference, {}, code, on_progress);
  const UnpackedSkeleton unpacked(files.skeleton, environment_);
  const Strings paths = files.paths();
  const Strings entries =
      is_gguf_folder(paths) ? gguf_models_among(unpacked.folder(), paths) : Strings{""};
  if (entries.size() > 1 && !reference.quant.empty()) {
    throw UsageError(why_no_choice(reference.root(), reference.quant, paths));
  }
  std::vector<HubModel> models;
  for (const std::string& entry : entries) {
    HubModel& model = models.emplace_back(HubModel{reference, unpacked.read(entry, code)});
    model.candidate.model.commit = files.commit;
    if (entries.size() > 1) model.reference.quant = quant_of(entry, paths);
  }
  return models;
}

}  // namespace archreg
