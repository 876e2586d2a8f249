#include "tools/cli/model_operand.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "registry/model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

Model read_stream(int descriptor, const std::string& label) {
  std::string text;
  while (text.size() <= largest_config && read_some(descriptor, text)) {
    if (text.starts_with("GGUF")) throw UsageError("a GGUF must be given as a file, not a stream");
  }
  if (text.size() <= largest_config && errno != 0) {
    throw UsageError("cannot read " + label + ": " + error_text(errno));
  }
  return read_model_config(std::move(text), label);
}

Model read_operand(const std::string& name, const Environment& environment) {
  if (name == "-") return read_stream(STDIN_FILENO, "stdin");
  // As from a shell's <(curl ...).
  if (struct stat status{}; stat(name.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) {
    return read_stream(open_for_reading(name).get(), name);
  }
  return read_model(name, environment);
}

// The archive's files are unpacked and read as a model's would be, so that the rules for making a
// skeleton also hold for one that came from a stranger.
Candidate read_archive(const std::string& path, const Environment& environment) {
  const auto bytes = read_file(path, largest_skeleton);
  if (!bytes) throw UsageError("cannot read " + path + ": " + error_text(errno));
  const Skeleton saved = skeleton_from_archive(*bytes, path);
  const ScratchFolder scratch(environment);
  write_skeleton(saved, scratch.path(), /*marks_code=*/true);
  const std::string entry = saved.entry.empty() ? "" : "/" + saved.entry;
  Candidate candidate{read_model(scratch.path() + entry, environment)};
  Model& model = candidate.model;
  if (model.can_be_rehearsed()) {
    candidate.skeleton = skeleton_of(model, ModelCode::left_out);
    candidate.skeleton->root = path;
  }
  const auto in_archive = [&](const std::string& text) {
    return replace_all(text, scratch.path(), path);
  };
  model.path = path;
  if (model.problem) model.problem->rewrite(in_archive);
  for (Flaw& flaw : model.flaws) flaw.diagnosis.rewrite(in_archive);
  return candidate;
}

}  // namespace

Candidate read_candidate(const std::string& name, const Environment& environment, ModelCode code,
                         bool wants_skeleton) {
  const TraceSpan span("model", "read", name);
  if (name != "-" && is_skeleton_archive(name)) {
    if (code == ModelCode::trusted) {
      throw UsageError("a saved skeleton holds no code; leave out --trust-remote-code");
    }
    return read_archive(absolute_path(name), environment);
  }
  Candidate candidate{read_operand(name, environment)};
  if (wants_skeleton && candidate.model.can_be_rehearsed()) {
    candidate.skeleton = skeleton_of(candidate.model, code);
  }
  return candidate;
}

}  // namespace archreg
