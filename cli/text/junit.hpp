#pragma once

#include "cli/text/checked_model.hpp"

namespace archreg {

// One test case for each model, which passes if that model alone would have exited 0.
std::string junit_report(const CheckedModels& models);

}  // namespace archreg
