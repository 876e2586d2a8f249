#pragma once

#include <optional>

#include "inspector/diagnosis/diagnosis.hpp"
#include "support/environment.hpp"

namespace archreg {

// The failure that matters most in a command's process tree. A warning if the command itself
// succeeded; nothing if all went well.
std::optional<Diagnosis> diagnose_run(const Observation& observation, const std::string& program,
                                      const Environment& environment);

// Whether it says any more than that the command chose to exit with an error.
bool is_worth_telling(const Diagnosis& diagnosis);

}  // namespace archreg
