#pragma once

#include "model/candidate.hpp"

namespace archreg {

// Reads what a user gave `check`, if it is on this host: a model, a saved skeleton, or a config on
// a stream. A model whose files no engine could judge gets no skeleton. Throws UsageError.
Candidate read_candidate(const std::string& name, const Environment& environment, ModelCode code,
                         bool wants_skeleton);

// The models in a list that has one to a line, and comments. "-" is stdin. Throws UsageError.
Strings read_model_list(const std::string& path, const Environment& environment);

// A not_judged, if `name` is an address that only an engine can read, such as s3://bucket/model.
std::optional<Diagnosis> out_of_reach(const std::string& name);

}  // namespace archreg
