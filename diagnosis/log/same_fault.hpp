#pragma once

#include "support/json.hpp"

namespace archreg {

// Whether a rehearsal's fault is the one that ended a real launch. Both are diagnoses in their
// public form. The fix for another would mislead.
bool is_same_fault(const Json& rehearsed, const Json& launched);

// Whether it is, or one of its `other_faults` is.
bool has_met_fault(const Json& rehearsed, const Json& launched);

}  // namespace archreg
