// docs/files.md states these.
#pragma once

#include <cstddef>

namespace archreg::limits {

inline constexpr std::size_t file_bytes = 32 << 20;
inline constexpr std::size_t side_file_bytes = 1 << 20;  // One that a deployment file names.
inline constexpr std::size_t yaml_depth = 128;
inline constexpr std::size_t aliased_bytes = 16 << 20;
inline constexpr std::size_t aliased_bytes_per_byte = 16;
inline constexpr int script_depth = 64;  // Of syntax, calls, wrappers and files within files.
inline constexpr std::size_t value_bytes = 1 << 20;
inline constexpr std::size_t steps = 1'000'000;  // And one more for each byte of the files.
inline constexpr std::size_t launches = 20'000;

}  // namespace archreg::limits
