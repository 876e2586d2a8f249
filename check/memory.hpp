#pragma once

#include "check/plan.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// For an engine with no memory stage: a too_large if the weights and the KV cache of one sequence
// do not fit on a device. It is only a warning where the device is a guess, and a not_judged if the
// user set a size and the engine gave none.
std::optional<Diagnosis> check_memory(const Rehearsal& rehearsal, const RehearsalTerms& terms);

// Fails the memory stage if less of main memory or /dev/shm is free than the engine needs. That
// changes from one moment to the next, so it is no part of a cached rehearsal.
void hold_against_host(Rehearsal& rehearsal, const RehearsalTerms& terms);

// The memory that the terms give each device, or else this host's.
std::uint64_t memory_budget(const RehearsalTerms& terms);

}  // namespace archreg
