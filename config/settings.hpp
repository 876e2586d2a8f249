#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/allowance.hpp"
#include "config/engine_release.hpp"
#include "config/gpu.hpp"
#include "support/host.hpp"
#include "support/strings.hpp"

namespace archreg {

// An engine, or a plugin named by its file.
struct NamedSource {
  std::string kind;  // The engine's kind; empty for a plugin file.
  std::string path;
  std::string id;       // Empty for the default.
  std::string origin;   // The flag, variable or line that named it.
  std::string version;  // If this is set, the engine is one that archreg installs, and has no path.

  EngineRelease release() const { return {kind, version}; }
};

// What a daemon must be able to load to be ready.
struct Requirement {
  std::string architecture;
  std::string plugin;  // Empty for any.
  Strings capabilities;
};

// A model whose rehearsal a daemon must pass to be ready.
struct RequiredModel {
  std::string path;
  Strings arguments;  // The engine's own.
};

// Validated settings. Paths are absolute.
struct Settings {
  Strings plugin_dirs;
  std::vector<NamedSource> plugin_files;
  std::vector<NamedSource> engines;
  Strings adapter_dirs;
  std::string plugin;  // Ask only the plugin with this id.
  Allowances allow;

  std::string cache_dir;  // Empty if there is nowhere to put a cache.
  std::uint64_t cache_limit_mib = 256;
  bool refresh = false;
  std::string hash = "auto";

  double timeout = 120;  // Seconds.
  std::uint64_t memory_limit_mib = 8192;
  std::optional<double> experiment_budget;  // Seconds.
  std::optional<double> fix_budget;         // Seconds. Each command has its own default.
  double hub_patience = 660;                // Seconds: two windows of its rate limit.
  unsigned jobs = 0;                        // 0: the usable cores.
  bool ptrace = true;
  std::map<std::string, std::string> env;

  std::string server;
  std::string token_file;
  std::string socket;
  unsigned socket_mode = 0600;
  std::string listen;
  Strings allowed_hosts;
  std::vector<Requirement> require_architectures;
  std::vector<RequiredModel> require_models;
  std::optional<Gpu> required_gpu;  // Those models are judged for these three, which flags give.
  std::optional<unsigned> required_devices;
  std::optional<std::uint64_t> required_memory_budget;
  bool keep_warm = false;

  bool json = false;
  std::string trace;  // The file for a Chrome trace of this process.

  std::string config_file;                     // The file that was read, if any.
  std::map<std::string, std::string> origins;  // Key -> the flag, variable or line that set it.

  unsigned usable_jobs() const { return jobs != 0 ? jobs : usable_cores(); }

  double fix_seconds() const { return fix_budget.value_or(120); }

  // `most` is the runtime's bound on the default.
  double experiment_seconds(double most) const {
    return experiment_budget.value_or(std::clamp(4 * timeout, 5.0, most));
  }

  bool names_any_plugin() const {
    return origins.contains("plugin_dirs") || origins.contains("plugin_files") ||
           origins.contains("engines");
  }
};

// Where the daemon listens if no socket is set.
class Environment;
std::string default_socket(const Environment& environment);

}  // namespace archreg
