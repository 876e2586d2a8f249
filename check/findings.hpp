// Gathers what an engine said of a model's name, and made of its launch.
#pragma once

#include "check/plan.hpp"
#include "check/verdict.hpp"
#include "model/values/value_story.hpp"
#include "registry/catalog/answer.hpp"

namespace archreg {

inline bool lacks_capability(const Result& name) {
  return name.diagnosis && name.diagnosis->cause == Cause::missing_capability;
}

// For a plugin that was not, or cannot be, asked for a rehearsal.
Findings findings_of_name(const Result& name, const Model& model, bool is_about_name);

// The name only gives evidence here: it explains a refusal, or stands in where nothing was built.
Findings findings_of_rehearsal(const Rehearsal& rehearsal, const Result& name, const Model& model,
                               const RehearsalTerms& terms);

void add_values(const ValueReport& values, Findings& findings);

// An engine that misses a file which a saved skeleton left out has found nothing against the model.
void excuse_withheld_file(const Model& model, Rehearsal& rehearsal);

// Whether the model is blamed on nothing but the word of this rehearsal, which a changed or broken
// engine would give for any model.
bool needs_control(const Rehearsal& rehearsal, const Result& name, const Model& model);

}  // namespace archreg
