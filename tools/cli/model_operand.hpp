#pragma once

#include "registry/rehearsal/model_checker.hpp"

namespace archreg {

// Reads what a user gave `check`: a model, a saved skeleton, or a config on a stream. A model whose
// files no engine could judge gets no skeleton. Throws UsageError.
Candidate read_candidate(const std::string& name, const Environment& environment, ModelCode code,
                         bool wants_skeleton);

}  // namespace archreg
