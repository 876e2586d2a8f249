#pragma once

#include "inspector/investigator.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// Turns the reply to a Rehearse request into stages and diagnoses.
Rehearsal build_rehearsal(const Exchange& exchange, const Plugin& plugin,
                          Investigator& investigator, const InspectionContext& context);

}  // namespace archreg
