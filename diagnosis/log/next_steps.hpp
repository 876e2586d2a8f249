#pragma once

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/log/check_line.hpp"

namespace archreg {

// Whether other arguments or variables may cure a launch that has failed so.
bool may_be_cured(const Diagnosis& diagnosis);

// Adds the `archreg check` line that rehearses the launch and finds its fix, and the `archreg fit`
// line if its weights do not fit.
void add_next_steps(Diagnosis& diagnosis, const EngineLaunch& launch, const Secrets& secrets);

}  // namespace archreg
