#pragma once

#include <map>

#include "check/plan.hpp"
#include "registry/catalog/answer.hpp"

namespace archreg {

using Rehearsals = std::map<std::string, Rehearsal>;  // By the plugin's id.

// Puts what the engines made of the model in the place of what they said of its name. `question`
// holds the required capabilities.
void apply_rehearsals(const Rehearsals& rehearsals, const Model& model, const Question& question,
                      const RehearsalTerms& terms, Answer& answer);

}  // namespace archreg
