#pragma once

#include <memory>
#include <optional>
#include <string>

#include "diagnosis/evidence.hpp"

namespace archreg {

// What else a launch's output shows, where the error is a Python exception.
struct LaunchContext {
  std::string frames;            // A "FILE in FUNCTION" line for each.
  std::string_view other_lines;  // The alarming ones outside tracebacks, each with its newline.
};

// An adapter's errors.yaml, which leads from an engine's own error texts to causes and culprits.
// docs/adapters.md describes it.
class ErrorTable {
 public:
  // Throws UsageError, with the file, the line and the key.
  explicit ErrorTable(const Strings& files);

  // The first row that matches any of `messages`. `stage` is empty before the first one.
  std::optional<KnownError> find(const Strings& messages, std::optional<Stage> stage) const;

  // The same for a launch's output.
  std::optional<KnownError> find_in_launch(const Strings& messages,
                                           const LaunchContext& context) const;

 private:
  struct Rows;
  std::shared_ptr<const Rows> rows_;
};

// The first group of the first match; empty if there is none. Throws UsageError for a bad pattern.
std::string first_group(const std::string& pattern, const std::string& text);

}  // namespace archreg
