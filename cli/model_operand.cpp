#include "cli/model_operand.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "config/load.hpp"
#include "model/hub/reference.hpp"
#include "model/ollama_store.hpp"
#include "model/skeleton_archive.hpp"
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

// As from a shell's <(curl ...).
bool is_pipe(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

// A "#" inside a word may be part of a path or an address, and inside quotes it is.
std::string_view name_on_line(std::string_view line) {
  line = trim(line);
  if (line.starts_with('"') || line.starts_with('\'')) {
    if (const std::size_t end = line.find(line[0], 1); end != std::string::npos)
      return line.substr(1, end - 1);
  }
  if (line.starts_with('#')) return {};
  if (exists(std::string(line))) return line;
  return trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

}  // namespace

Candidate read_candidate(const std::string& name, const Environment& environment, ModelCode code,
                         bool wants_skeleton) {
  const TraceSpan span("model", "read", name);
  const bool is_stream = name == "-" || is_pipe(name);
  if (!is_stream && (wants_skeleton || is_skeleton_archive(name)))
    return read_local_candidate(name, environment, code);
  Model model = name == "-" ? read_stream(STDIN_FILENO, "stdin")
                : is_stream ? read_stream(open_for_reading(name).get(), name)
                            : read_model(name, environment);
  return wants_skeleton ? candidate_of(std::move(model), code) : Candidate{std::move(model)};
}

std::optional<Diagnosis> out_of_reach(const std::string& name) {
  const std::size_t end = name.find("://");
  if (end == std::string::npos || end == 0 || name.find('/') < end || exists(name) ||
      is_hub_address(name) || is_ollama_name(name)) {
    return std::nullopt;
  }
  return Diagnosis{
      .cause = Cause::not_judged,
      .culprit = name,
      .summary = "archreg reads no model from " + name.substr(0, end + 3) +
                 ", so it has not judged " + name + ".",
      .remedy =
          "Copy or mount it as a local folder, and check the launch with that folder in its "
          "place. To go on without knowing, give --allow not-judged."};
}

Strings read_model_list(const std::string& path, const Environment& environment) {
  constexpr std::size_t largest_list = 4 << 20;
  const auto text = read_file(path == "-" ? "/dev/stdin" : path, largest_list);
  if (!text) {
    throw UsageError("cannot read the list " + path + ": " +
                     (errno == EFBIG ? "over the limit of 4 MiB" : error_text(errno)));
  }
  if (contains(*text, std::string(1, '\0'))) {
    throw UsageError("the list " + path +
                     " is UTF-16, or not text; save it as UTF-8, with one model to a line");
  }
  Strings names;
  for (const std::string& line : split(*text, "\r\n")) {
    // Lists that were joined have a byte-order mark each.
    std::string name(name_on_line(without_byte_order_mark(line)));
    if (name.starts_with("~/")) name.replace(0, 1, home_folder(environment));
    const std::string beside = parent_folder(path) + "/" + name;
    if (!name.empty())
      names.push_back(!name.starts_with('/') && !exists(name) && exists(beside) ? beside : name);
  }
  if (names.empty()) throw UsageError("the list " + path + " names no model");
  return names;
}

}  // namespace archreg
