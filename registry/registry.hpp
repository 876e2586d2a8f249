#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "inspector/inspector.hpp"
#include "registry/cache/cache.hpp"
#include "registry/catalog/catalog.hpp"

namespace archreg {

// Plugins in, catalog out, through the cache. The CLI and the daemon are fronts on this.
// Thread-safe. Its functions throw Error for archreg's own trouble only.
class Registry {
 public:
  Registry(Settings settings, Installation installation, const Environment& environment);

  const Settings& settings() const { return settings_; }
  const Cache& cache() const { return cache_; }
  Inspector& inspector() { return inspector_; }

  // All of them, or only the one that the settings' `plugin` names.
  std::vector<Plugin> plugins() const;
  // The same, but throws UsageError if a path in the settings does not exist.
  std::vector<Plugin> checked_plugins() const;

  struct Progress {
    std::size_t done = 0;
    std::size_t total = 0;
    std::string plugin;
    std::string phase;
  };
  using ProgressHandler = std::function<void(const Progress&)>;  // One call at a time.

  // Inspects in parallel whatever is not cached. The catalog can answer for `names`, or for every
  // listed name if there are none.
  Catalog scan(const std::vector<Plugin>& plugins, const Strings& names,
               const ProgressHandler& on_progress = {});

  // The steps of a scan, for a daemon to schedule.
  struct Knowledge {
    Entry entry;
    CacheUse use;
    PluginState state(const Plugin& plugin) const { return {plugin, entry.inspection, use}; }
  };
  struct Order {
    Strings names;  // As for `scan`.
    bool refresh = false;
    std::optional<Entry> held;  // What the caller already knows, which the cache may not.
  };
  Knowledge inspect(const Plugin& plugin, Order order, InputReader& reader,
                    const Inspector::ProgressHandler& on_phase, const std::stop_token& stop);
  void tidy_up();  // After a round of inspections.

 private:
  Knowledge as_hit(Entry entry) const;

  Settings settings_;
  Installation installation_;
  Inspector inspector_;
  Cache cache_;
  std::atomic<bool> has_stored_ = false;
};

}  // namespace archreg
