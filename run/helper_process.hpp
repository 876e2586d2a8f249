#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

namespace archreg {

// Forks a process that runs `work` with every signal blocked and only the descriptors in `kept`.
// Throws Error.
//
// Its command line is the command's alone. So `pkill archreg` does not find it, and a `pkill -f`
// that finds the command finds it too: it gets just the signals that the command gets.
pid_t start_helper(const char* name, std::vector<int> kept, const std::function<void()>& work);

// Tells `start_helper` which part of this process's own command line is not the command's.
void set_own_arguments(char* first, const char* command);

}  // namespace archreg
