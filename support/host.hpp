#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/strings.hpp"

namespace archreg {

// "x86-64-v3", or the machine's name where there are no levels.
std::string cpu_level();

// Differs between two CPUs if their instruction sets do.
std::string cpu_features();

// The cores that the affinity mask and the cgroup's quota allow.
unsigned usable_cores();

// The name of the program that is tracing this process; empty if none is.
std::string own_tracer();

// How many processes the kernel has killed in this cgroup for lack of memory.
std::optional<std::uint64_t> cgroup_kill_count();

// In bytes; nothing if this cgroup has no limit.
std::optional<std::uint64_t> cgroup_memory_limit();

// The bytes of memory that this host has, or that its cgroup allows if those are fewer.
std::uint64_t usable_memory();

// The bytes that a new process could take now, on this host and in this cgroup. The page cache
// counts as free.
std::uint64_t free_memory();

// The same from the text of /proc/meminfo, and the folders of a cgroup and of its parents.
std::optional<std::uint64_t> free_memory_in(const std::string& meminfo, const Strings& cgroups);

// The bytes that are free in /dev/shm; nothing if there is none, or it has no limit.
std::optional<std::uint64_t> free_shared_memory();

}  // namespace archreg
