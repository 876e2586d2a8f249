#pragma once

// A skeleton as one file, for a bug report or an air gap. docs/rehearsal.md has the format.

#include "registry/model/skeleton.hpp"

namespace archreg {

// The skeleton's content, without the place that it came from.
std::string pack_skeleton(const Skeleton& skeleton);

// The archive holds no code, even if the skeleton does.
std::string archive_of(Skeleton skeleton);

bool is_skeleton_archive(const std::string& path);

// `path` becomes the skeleton's root. Throws UsageError if `bytes` are damaged.
Skeleton skeleton_from_archive(std::string_view bytes, const std::string& path);

}  // namespace archreg
