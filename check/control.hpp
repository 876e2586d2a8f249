// The control is a tiny model that is known to be sound. If an engine fails on that too, its
// refusal of another model proves nothing about that model.
#pragma once

#include "inspector/rehearsal.hpp"

namespace archreg {

// Gives `rehearsal` as it is if `control` got through the stages in which it blames its model.
// Otherwise those stages become not judged, and its breakage says why.
Rehearsal held_against_control(Rehearsal rehearsal, const Rehearsal& control,
                               const std::string& engine);

}  // namespace archreg
