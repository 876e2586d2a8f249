#pragma once

// The words for a launch that an engine finds no room for. They only repeat the engine's figures,
// and name no option unless its adapter did.

#include "diagnosis/diagnosis.hpp"

namespace archreg {

// A too_large. `message` is the engine's own, and is quoted where the figures do not show why.
Diagnosis tell_shortage(Shortage shortage, const RehearsalReport& report,
                        const std::string& message);

// For a too_large that only the engine's message tells of: adds the figures, and a remedy if it has
// none.
void add_memory_figures(const RehearsalReport& report, Diagnosis& diagnosis);

// A too_large for main memory. `is_budget` says that the user gave `free_bytes`.
Diagnosis tell_host_shortage(std::uint64_t needed_bytes, std::uint64_t free_bytes, bool is_budget);

// `is_given` if the user stated the size of /dev/shm.
Diagnosis tell_shared_memory_shortage(std::uint64_t needed_bytes, std::uint64_t free_bytes,
                                      bool is_given);

// A not_judged.
Diagnosis tell_close_call(const CloseCall& call, const RehearsalReport& report);

}  // namespace archreg
