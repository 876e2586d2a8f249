#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

}  // namespace archreg
