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

  // The first row that matches any of `messages`. `stage` is empty outside a rehearsal.
  std::optional<KnownError> find(const Strings& messages, std::optional<Stage> stage) const;

 private:
  struct Rows;
  std::shared_ptr<const Rows> rows_;
};

}  // namespace archreg
