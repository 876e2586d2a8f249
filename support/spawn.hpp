#pragma once

#include <sys/types.h>

#include "support/strings.hpp"

namespace archreg {

struct Spawn {
  Strings command;  // The first word is the program's path.
  Strings environment;
  int input = -1;  // -1 is /dev/null.
  int output = -1;
  int error = -1;
};

// Starts one of archreg's own programs without forking, in a session of its own, with default
// signal handling and no other descriptor. Throws Error.
//
// Boost.Process cannot do this job for libarchreg, which runs inside other programs: its launchers
// fork, which a host with a GPU cannot bear, and it installs a handler for SIGCHLD where the kernel
// has no pidfd.
pid_t spawn(const Spawn& request);

}  // namespace archreg
