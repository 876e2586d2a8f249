// The control is a tiny model that is known to be sound. If an engine fails on that too, its
// refusal of another model proves nothing about that model.
#pragma once

#include "config/manifest.hpp"
#include "inspector/rehearsal.hpp"
#include "support/environment.hpp"

namespace archreg {

// The engine's own variables that are set. They are part of the launch, and not of the
// installation.
Strings engine_variables(const Manifest& engine, const Environment& environment);

// Whether `control` got through the stages in which `rehearsal` blames its model.
bool vouches_for(const Rehearsal& control, const Rehearsal& rehearsal);

// The breakage of a rehearsal for which `control` does not vouch.
Diagnosis failed_control(const Rehearsal& control, const Rehearsal& rehearsal,
                         const std::string& engine);

}  // namespace archreg
