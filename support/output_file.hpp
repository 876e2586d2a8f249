#pragma once

#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace archreg {

// What an option writes. An older file is of that kind if it starts with `opening`, and has `mark`
// soon after.
struct OutputKind {
  std::string_view option;
  std::string_view noun;
  std::string_view opening;
  std::string_view mark;
};

namespace outputs {
inline constexpr OutputKind junit{"--junit", "JUnit report", "<", "<testsuite"};
inline constexpr OutputKind report{"--report", "report", "{\n  \"schema\": ", R"("program")"};
inline constexpr OutputKind sarif{"--sarif", "SARIF report", "{", "sarif-2.1.0"};
inline constexpr OutputKind skeleton{"--save-skeleton", "skeleton", "archreg-skeleton "};
inline constexpr OutputKind termination_log{"--termination-log", "termination log", "Cause ("};
inline constexpr OutputKind trace{"--trace", "trace", R"({"schema":)", R"("traceEvents")"};
}  // namespace outputs

// A file that a user asked for. It is opened before the work, so that a wrong path is known at once
// and no older content outlives a failure. It may be a pipe or a terminal.
//
// It replaces only an empty file or one of its own kind: with the name left out, as in
// `--trace *.gguf`, the shell puts a model in its place.
class OutputFile {
 public:
  // With an empty path, nothing is written. Throws UsageError.
  OutputFile(const std::string& path, const OutputKind& kind);

  void write(std::string_view text) const;  // Throws Error.
  void write_or_warn(std::string_view text) const;

  // A draft stands in an empty, regular file in case this process is killed, until it is withdrawn.
  void write_draft(std::string_view text);
  void withdraw_draft();

  // Takes the place of the last text that this wrote. It follows that in a pipe, or in a file that
  // holds anything else.
  void revise_or_warn(std::string_view text);
  bool can_be_revised() const;  // In place.

 private:
  std::string action_;
  Descriptor file_;
  std::size_t draft_bytes_ = 0;
  std::size_t revised_bytes_ = 0;
};

}  // namespace archreg
