#pragma once

#include "cli/text/checked_model.hpp"

namespace archreg {

// SARIF 2.1.0, with a result for each launch that does not pass. Each answer must have a `source`.
std::string sarif_report(const CheckedModels& launches);

}  // namespace archreg
