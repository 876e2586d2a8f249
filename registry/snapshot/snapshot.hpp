#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "support/json.hpp"

namespace archreg {

// What an installation supports. It holds no path, time or evidence, so that two installations
// that support the same give the same bytes. The file's format is in docs/snapshots.md.
struct Snapshot {
  struct Architecture {
    std::string cause;  // Empty if it is supported.
    nlohmann::json capabilities = nlohmann::json::object();
  };
  struct Plugin {
    std::string kind;
    std::string version;
    std::string cause;  // If set, it may have architectures beyond these.
    std::map<std::string, Architecture> architectures;
  };
  std::map<std::string, Plugin> plugins;
};

// From what `archreg list --json` prints, so that a daemon can be the source too.
Snapshot snapshot_of_list(const Json& list);

std::string snapshot_text(const Snapshot& snapshot);
Snapshot read_snapshot(const std::string& path);  // Throws UsageError.

// {"schema", "has_loss", "plugins", "changes"}
Json difference_json(const Snapshot& before, const Snapshot& after);

}  // namespace archreg
