#include "check/value_check.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "model/skeleton_archive.hpp"
#include "model/values/weight_files.hpp"
#include "support/byte_size.hpp"
#include "support/files.hpp"
#include "support/host.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

// More than this only queue for the memory or the disk.
constexpr unsigned most_value_readers = 16;

std::optional<Diagnosis> lack_of_values(const Model& model) {
  if (model.lone_config)
    return values_not_read("a config has none", "Give the folder that holds the weights.");
  if (!model.commit.empty() || !exists(model.path))
    return values_not_read("the model is on a hub", "Download it, and check that copy.");
  if (is_skeleton_archive(model.path))
    return values_not_read("a saved skeleton has none", "Check the model's own files.");
  return std::nullopt;
}

// A launch also names models for their tokenizer or config alone, and gives names that only happen
// to be those of folders.
bool is_named_for_weights(const std::string& text, const Strings& arguments) {
  bool is_in_arguments = false;
  bool is_for_weights = false;
  change_paths(arguments, [&](const std::string& each, const std::string& option) {
    if (each != text) return each;
    is_in_arguments = true;
    is_for_weights |= is_meant_as_path(text, option) &&
                      !contains_any(replace_all(option, "_", "-"),
                                    {"tokenizer", "config-path", "generation-config", "served-",
                                     "alias", "-dir"});
    return each;
  });
  return is_for_weights || !is_in_arguments;
}

// The engine loaded other weights from the same folder, as where that holds two forms of them.
bool is_passed_over(const Strings& likely, const Strings& opened) {
  const auto is_beside = [&](const std::string& path) {
    return parent_folder(path) == parent_folder(likely[0]);
  };
  return !likely.empty() && !is_gguf_file(likely[0]) && std::ranges::any_of(opened, is_beside) &&
         std::ranges::find_first_of(likely, opened) == likely.end();
}

}  // namespace

ValueCheck::ValueCheck(const std::vector<Candidate>& candidates, const Strings& arguments,
                       const NamedPaths& named, ShowProgress show)
    : show_(std::move(show)) {
  Strings paths;
  for (const Candidate& each : candidates) {
    if (!each.skeleton || lack_of_values(each.model)) continue;
    const Strings& files = likely_files_[each.model.path] = weight_files_of(each.model);
    paths.insert(paths.end(), files.begin(), files.end());
  }
  if (likely_files_.empty()) return;
  for (const auto& [text, path] : named.models) {
    if (is_named_for_weights(text, arguments)) companions_.push_back(weight_files_at(path));
  }
  for (const std::string& path : named.files) {
    if (path.ends_with(".safetensors") || is_gguf_file(path))
      companions_.push_back(weight_files_at(path));
  }
  for (const Strings& files : companions_) paths.insert(paths.end(), files.begin(), files.end());
  begin_reading(paths);
}

void ValueCheck::begin_reading(const Strings& paths) {
  std::set<std::string> unread;
  for (const std::string& path : paths) {
    if (read_.contains(path) || !unread.insert(path).second) continue;
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (!error) bytes_to_read_ += size;
  }
  if (unread.empty()) return;
  // Short of threads, the reading is done when it is waited for.
  reading_ = std::async(std::launch::async | std::launch::deferred, [this, unread] {
    const unsigned threads = std::min(usable_cores(), most_value_readers);
    std::vector<FileValues> files;
    for (const std::string& path : unread) {
      if (progress_.must_stop) break;
      const TraceSpan span("model", "values", path);
      files.push_back(scan_file(path, threads, progress_));
    }
    return files;
  });
}

void ValueCheck::finish_reading() {
  if (!reading_.valid()) return;
  while (reading_.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
    const std::uint64_t done = std::min(progress_.bytes_read.load(), bytes_to_read_);
    show_(fmt::format("reading values: {} of {}", byte_size_text(done),
                      byte_size_text(bytes_to_read_)));
  }
  for (FileValues& file : reading_.get()) read_[file.path] = std::move(file);
}

ValueReport ValueCheck::report(const Model& model, const Rehearsal* rehearsal) {
  if (auto lack = lack_of_values(model)) return {.limit = std::move(lack)};
  Strings opened;
  if (rehearsal != nullptr)
    std::ranges::copy_if(rehearsal->opened_files, std::back_inserter(opened), holds_weights);
  const bool has_loaded = rehearsal != nullptr && rehearsal->has_passed(Stage::weights);
  Strings paths;
  const auto add = [&](const Strings& files) {
    if (has_loaded && is_passed_over(files, opened)) return;
    for (const std::string& path : files) add_once(paths, path);
  };
  const Strings& own = likely_files_[model.path];
  add(own);
  std::ranges::for_each(companions_, add);
  add(opened);

  finish_reading();
  begin_reading(paths);
  finish_reading();
  std::vector<const FileValues*> files;
  for (const std::string& path : paths) files.push_back(&read_.at(path));
  ValueReport report = value_report(files);
  if (own.empty() && (!has_loaded || opened.empty()))
    report.limit = values_not_read(model.path + " holds no weights", "Download them.");
  return report;
}

}  // namespace archreg
