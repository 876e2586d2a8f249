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
pid_t spawn(const Spawn& request);

}  // namespace archreg
