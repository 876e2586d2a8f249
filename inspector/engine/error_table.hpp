#pragma once

#include <memory>
#include <optional>
#include <string>

#include "inspector/diagnosis/evidence.hpp"

namespace archreg {

// An adapter's errors.yaml, which leads from an engine's own error texts to causes and culprits.
// docs/adapters.md describes it.
class ErrorTable {
 public:
  // Throws UsageError, with the file, the line and the key.
  ErrorTable(std::string text, const std::string& file);

  // The first row that matches any of `messages`. `stage` is empty before the first one.
  std::optional<KnownError> find(const Strings& messages, std::optional<Stage> stage) const;

  // The same for a launch's output. `frames` has a "FILE in FUNCTION" line for each Python frame.
  std::optional<KnownError> find_in_launch(const Strings& messages,
                                           const std::string& frames) const;

 private:
  struct Rows;
  std::shared_ptr<const Rows> rows_;
};

// The first group of the first match; empty if there is none. Throws UsageError for a bad pattern.
std::string first_group(const std::string& pattern, const std::string& text);

}  // namespace archreg
