#pragma once

#include "inspector/investigator.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// Turns the reply to a Rehearse request into stages and diagnoses. It gives nothing if the plugin
// cannot rehearse.
std::optional<Rehearsal> build_rehearsal(const Exchange& exchange, const Plugin& plugin,
                                         Investigator& investigator,
                                         const InspectionContext& context);

}  // namespace archreg
