#pragma once

#include <map>
#include <optional>
#include <string>

#include "inspector/diagnosis/diagnosis.hpp"

namespace archreg {

struct Plugin {
  std::string id;
  std::string kind;     // "native", or an engine's kind.
  std::string path;     // The plugin's file, or the engine's library.
  std::string adapter;  // For an engine: the shipped plugin that asks it.

  bool is_engine() const { return !adapter.empty(); }
  bool operator==(const Plugin&) const = default;
};

struct Architecture {
  Values capabilities;
  std::optional<Diagnosis> failure;  // Its own, while the rest of the plugin works.
  std::optional<Values> capabilities_if_fixed;
};

// What an inspection's result depends on.
struct Dependencies {
  Strings paths;       // Present or not. A folder stands for the names in it.
  Strings must_exist;  // Those that were loaded: if one is gone, it went meanwhile.
  Strings variables;
};

struct Inspection {
  enum class Outcome { described, declined, not_a_plugin, broken };
  Outcome outcome = Outcome::broken;

  // For a plugin that was not described: the names that it is known to provide.
  std::map<std::string, Architecture> architectures;
  bool has_every_name = false;
  Strings formats;
  std::string version;

  // Why it was not described, or a warning if it was.
  std::optional<Diagnosis> diagnosis;

  Dependencies dependencies;
  std::uint64_t peak_memory = 0;
  double longest_wait = 0;

  bool is_flawless() const {
    return outcome == Outcome::not_a_plugin ||
           (!diagnosis && std::ranges::none_of(architectures, [](const auto& entry) {
             return entry.second.failure.has_value();
           }));
  }
};

}  // namespace archreg
