#pragma once

#include "check/search/draft.hpp"

namespace archreg {

// The parts of a launch that a diagnosis points at.
struct BlamedParts {
  std::vector<std::size_t> arguments;
  Strings variables;
  bool are_culprits = false;  // Otherwise it only mentions them.

  bool empty() const { return arguments.empty() && variables.empty(); }
};

BlamedParts blamed_parts(const Draft& draft, const Diagnosis& fault, const SearchGround& ground);

}  // namespace archreg
