#pragma once

// What /proc says about other processes. Everything is empty for one that has gone.

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/strings.hpp"

namespace archreg::proc {

std::string path(pid_t pid, std::string_view name);
std::string read(pid_t pid, std::string_view name);
Strings read_list(pid_t pid, std::string_view name);  // cmdline or environ.
std::string status_field(pid_t pid, std::string_view field);

std::string name(pid_t pid);
bool has_signal_in(pid_t pid, std::string_view mask, int signal);  // "SigIgn", "ShdPnd", ...
inline bool catches_signal(pid_t pid, int signal) { return has_signal_in(pid, "SigCgt", signal); }
bool ignores_signal(pid_t pid, int signal);
long times_blocked(pid_t thread);  // Each sleep and each stop counts; -1 if it has gone.
std::uint64_t peak_resident_bytes(pid_t pid);
std::string read_memory(pid_t pid, std::uint64_t address, std::size_t size);

std::vector<pid_t> threads(pid_t pid);
std::vector<pid_t> descendants(pid_t pid);

}  // namespace archreg::proc
