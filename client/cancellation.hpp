#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "support/descriptor.hpp"

namespace archreg {

// Ends the calls of one process. A forked child's copy is its own, and ends none of its parent's.
class Cancellation {
 public:
  Cancellation();  // Throws Error.

  void cancel();     // Async-signal-safe.
  int descriptor();  // It is readable from then on. Throws Error.

 private:
  Descriptor event_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<pid_t> owner_;  // Negative while a thread of that process makes `event_` its own.
};

// Waits until `descriptor` (-1 for none) has `events`. False if `patience` ran out first.
// Throws Error if `cancel`, a descriptor or -1, became readable.
bool wait_until_ready(int descriptor, short events, int cancel,
                      std::optional<std::chrono::milliseconds> patience);

}  // namespace archreg
