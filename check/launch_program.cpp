#include "check/launch_program.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "support/files.hpp"

namespace archreg {
namespace {

bool is_executable(const std::string& path) {
  return is_regular_file(path) && access(path.c_str(), X_OK) == 0;
}

Diagnosis program_fault(Cause cause, const std::string& path, const std::string& predicate,
                        std::string remedy) {
  return {.cause = cause,
          .culprit = path,
          .summary = fmt::format("The launch's program {} {}.", path, predicate),
          .remedy = std::move(remedy)};
}

// `line` is what follows "#!".
std::optional<Diagnosis> fault_of_first_line(const std::string& path, const std::string& line,
                                             const Environment& environment) {
  const Strings words = split(line, " \t");
  if (words.empty()) return std::nullopt;
  const bool is_sought = file_name(words[0]) == "env" && is_executable(words[0]) &&
                         words.size() == 2 && !words[1].starts_with('-');
  const std::string& name = words[is_sought ? 1 : 0];
  if (is_executable(is_sought ? environment.find_program(name).value_or("") : name))
    return std::nullopt;
  if (name.ends_with('\r')) {
    return program_fault(Cause::invalid_binary, path,
                         "has Windows line ends, so its first line names no interpreter",
                         "Convert it with dos2unix, or install the engine again.");
  }
  const char* lack = is_regular_file(name) ? "executable" : "there";
  if (is_sought) lack = "on PATH";
  Diagnosis diagnosis = program_fault(
      Cause::missing_file, path, fmt::format("is a script for {}, which is not {}", name, lack),
      "Correct its first line, or install the engine again. An environment that was moved or "
      "copied keeps its old path there.");
  diagnosis.facts["interpreter"] = name;
  return diagnosis;
}

}  // namespace

std::optional<std::string> locate_program(const std::string& name, const Environment& environment) {
  if (auto path = environment.find_program(name)) return exists(*path) ? path : std::nullopt;
  for (const std::string& folder : split(environment.get("PATH"), ":")) {
    if (std::string path = join({folder, name}, "/"); is_regular_file(path)) return path;
  }
  return std::nullopt;
}

std::optional<Diagnosis> why_unrunnable(const std::string& path, const Environment& environment) {
  const char* reinstall = "Install the engine again.";
  if (!is_regular_file(path)) {
    return program_fault(Cause::missing_file, path,
                         is_folder(path) ? "is a folder" : "leads to no file", reinstall);
  }
  if (!is_executable(path)) {
    return program_fault(
        Cause::environment, path, "is not executable",
        fmt::format("Run chmod +x {}, or move it off a noexec mount.", shell_word(path)));
  }
  // A program may be executable and yet not readable.
  const Descriptor file = open_for_reading(path);
  std::string start(256, '\0');  // The kernel reads no more.
  const ssize_t count = read(file.get(), start.data(), start.size());
  if (count < 0) return std::nullopt;
  if (count == 0) return program_fault(Cause::invalid_binary, path, "is empty", reinstall);
  start.resize(static_cast<std::size_t>(count));
  if (!start.starts_with("#!")) return std::nullopt;
  return fault_of_first_line(path, start.substr(2, start.find('\n') - 2), environment);
}

}  // namespace archreg
