#pragma once

#include "check/plan.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// A too_large if the weights and the KV cache of one sequence do not fit on a device. It is only a
// warning where the device is a guess, and a not_judged if the user set a size and the engine gave
// none.
std::optional<Diagnosis> check_memory(const Rehearsal& rehearsal, const RehearsalTerms& terms);

// The memory that the terms give each device, or else this host's.
std::uint64_t memory_budget(const RehearsalTerms& terms);

}  // namespace archreg
