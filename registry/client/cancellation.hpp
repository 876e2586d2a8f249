#pragma once

#include <chrono>
#include <optional>

namespace archreg {

// Waits until `descriptor` (-1 for none) has `events`. False if `patience` ran out first.
// Throws Error if `cancel`, a descriptor or -1, became readable.
bool wait_until_ready(int descriptor, short events, int cancel,
                      std::optional<std::chrono::milliseconds> patience);

}  // namespace archreg
