#pragma once

#include <string>
#include <vector>

#include "check/verdict.hpp"

namespace archreg {

// How one thing that readiness depends on stands.
struct RequirementState {
  std::string name;     // "architecture:NAME" or "model:PATH"
  std::string failure;  // Empty if it is met. It holds no evidence, since anyone may probe.
  std::string summary;  // These two are for the status page and the log.
  std::string remedy;
  std::optional<Verdict::Kind> verdict;  // Only a model has one.

  bool operator==(const RequirementState&) const = default;
};
using RequirementStates = std::vector<RequirementState>;

}  // namespace archreg
