#pragma once

#include "inspector/process/observation.hpp"
#include "support/environment.hpp"

namespace archreg {

// Runs a command once, with this process's stdio and no limits, passing signals on to it.
// `worker` in the result is the command's own process. Throws Error.
Observation watch_command(const std::string& program, const Strings& command,
                          const Environment& environment, bool use_ptrace);

}  // namespace archreg
