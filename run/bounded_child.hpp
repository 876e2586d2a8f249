#pragma once

#include <chrono>
#include <string>

#include "support/environment.hpp"

namespace archreg {

struct ChildOutcome {
  enum class End { finished, out_of_time, interrupted };
  End end = End::finished;
  std::string output;  // Its stdout.
};

// Runs one of archreg's own programs until it ends, the deadline passes, or this process is sent a
// signal that would end or stop it. Every signal must be blocked. None of the program's processes
// or scratch folders is left, even if this process is killed. Throws Error.
ChildOutcome run_bounded(const Strings& command, const Environment& environment,
                         std::chrono::steady_clock::time_point deadline);

}  // namespace archreg
