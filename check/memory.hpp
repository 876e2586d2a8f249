#pragma once

#include "check/plan.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// A too_large if the weights and the KV cache of one sequence do not fit on a device. It is only a
// warning where the user has set no budget and named no device.
std::optional<Diagnosis> check_memory(const Rehearsal& rehearsal, const RehearsalTerms& terms);

// The memory that the terms give each device, or else this host's.
std::uint64_t memory_budget(const RehearsalTerms& terms);

}  // namespace archreg
