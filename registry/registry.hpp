#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "inspector/inspector.hpp"
#include "registry/cache/cache.hpp"
#include "registry/catalog/catalog.hpp"

namespace archreg {

// The Registry turns plugins into a catalog, through the cache. The CLI and the daemon are fronts
// on it. It is thread-safe, and its functions throw Error for archreg's own trouble only.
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
    bool is_rehearsal = false;

    std::string text() const;
  };
  using ProgressHandler = std::function<void(const Progress&)>;  // One call at a time.

  // Inspects in parallel whatever is not cached. The catalog can answer `requests`, or for every
  // listed name if there are none. An engine that does not read `format` is not asked at all.
  Catalog scan(const std::vector<Plugin>& plugins, const Requests& requests,
               const std::string& format = {}, const ProgressHandler& on_progress = {},
               const std::stop_token& stop = {});

  struct CachedInspection {
    Entry entry;
    CacheUse use;
    PluginState state(const Plugin& plugin) const { return {plugin, entry.inspection, use}; }
  };

  struct RehearsalOrder {
    std::string key;
    Requests names;  // An engine that is slow to start describes these in the same process.
    std::function<Rehearse()> prepare;  // This is called only if the cache has no answer.
  };
  // A worker that has the engine loaded, or is loading it.
  struct WarmStart {
    std::shared_ptr<WarmWorker> worker;
    std::int64_t current_at = 0;  // Files that have changed since may not be those that it read.
    std::shared_ptr<const Entry> known;  // This has the digests of those files.
  };
  struct RehearsalMeans {
    ProgressHandler on_progress;
    std::stop_token stop;
    std::function<WarmStart(const Plugin&, const Rehearse&)> find_warm;  // This may be empty.
  };
  // Gives for each order an inspection that holds its rehearsal, unless the plugin did not start.
  // Orders may differ in their hardware and variables.
  std::vector<CachedInspection> rehearse(const Plugin& plugin,
                                         const std::vector<RehearsalOrder>& orders,
                                         const RehearsalMeans& means);

  // The rest are the steps of a scan, for a daemon to schedule.
  struct InspectOptions {
    Requests requests;  // These mean what they do for `scan`.
    bool refresh = false;
    std::optional<Entry> held;  // The caller already knows this, although the cache may not.
  };
  std::optional<CachedInspection> find_cached(const Plugin& plugin, const Requests& requests,
                                              InputReader& reader) const;
  CachedInspection inspect(const Plugin& plugin, InspectOptions options, InputReader& reader,
                           const Inspector::ProgressHandler& on_phase, const std::stop_token& stop);
  // After a round of inspections. `has_stored` says that something else has added to the cache.
  void tidy_up(bool has_stored = false);

 private:
  // What one worker is asked. The rehearsals in each part have one setup.
  struct Batch {
    std::vector<Requests> parts;
    WarmStart warm;
  };
  using Answers = std::map<std::string, CachedInspection>;  // By the rehearsal's key.
  Answers rehearse_parts(const Plugin& plugin, const std::vector<Requests>& parts,
                         const RehearsalMeans& means, InputReader& reader);
  Answers rehearse_batch(const Plugin& plugin, const Batch& batch, const RehearsalMeans& means,
                         InputReader& reader);
  CachedInspection as_hit(Entry entry) const;
  CachedInspection store(const Plugin& plugin, Entry entry, const std::string& rehearsal = {});

  Settings settings_;
  Installation installation_;
  Inspector inspector_;
  Cache cache_;
  std::atomic<bool> has_stored_ = false;
};

}  // namespace archreg
