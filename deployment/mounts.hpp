#pragma once

#include "deployment/site.hpp"

namespace archreg {

// Reads PATH=HERE, as --mount takes it. Throws UsageError.
Mount parse_mount(const std::string& text);

// Without "." and "..". A relative `path` is taken from `folder`.
std::string path_from(const std::string& folder, const std::string& path);

// What a path at a site is on this host.
struct Reached {
  std::string here;                    // A path that exists, or an address on the hub.
  std::optional<std::string> content;  // It exists only in the deployment files.
  std::string why_not;                 // Otherwise: "it is in the claim models".
  std::string mount_point;             // What --mount would have to name.

  explicit operator bool() const { return !here.empty() || content; }
};

// `given` are the user's, and come before the site's own.
Reached reach(const std::string& path, const Site& site, const std::vector<Mount>& given);

}  // namespace archreg
