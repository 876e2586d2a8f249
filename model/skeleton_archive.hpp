#pragma once

// A skeleton as one file, for a bug report or an air gap. docs/rehearsal.md has the format.

#include "model/skeleton.hpp"

namespace archreg {

// The skeleton's content, without the place that it came from.
std::string pack_skeleton(const Skeleton& skeleton);
std::optional<Skeleton> unpack_skeleton(std::string_view bytes);

// Whether a path from a stranger stays inside its folder, and is one that a file can have.
bool is_plain_path(const std::string& path);

// It holds no code, nor files that only code reads. `effort` is zlib's, from 0 to 9.
std::string archive_of(Skeleton skeleton, int effort = 6);

bool is_skeleton_archive(const std::string& path);
bool starts_as_archive(std::string_view bytes);

// `path` becomes the skeleton's root. Throws UsageError if `bytes` are damaged, or unpack to more
// than `limit`.
Skeleton skeleton_from_archive(std::string_view bytes, const std::string& path,
                               std::uint64_t limit = 2 * largest_skeleton);

}  // namespace archreg
