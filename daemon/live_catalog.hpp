#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/input_watch.hpp"
#include "daemon/metrics.hpp"
#include "registry/registry.hpp"

namespace archreg {

// Keeps a catalog true as files change. Reading it never waits for an inspection.
class LiveCatalog {
 public:
  LiveCatalog(std::shared_ptr<Registry> registry, Metrics& metrics);
  ~LiveCatalog();

  struct View {
    std::shared_ptr<const Catalog> current;  // Null until the plugins have been found.
    // The last verdicts, kept while new ones are worked out, so that readiness does not flap.
    // Null until every plugin has had one.
    std::shared_ptr<const Catalog> settled;
    std::int64_t validated_at = 0;  // Nanoseconds since the epoch.
  };
  View view() const;

  struct Activity {
    std::string phase = "queued";
    std::string trouble;  // archreg's own, which keeps the plugin from being inspected.
  };
  Activity activity(const std::string& plugin_id) const;

  // Notes that an answer needs this of an engine that has not been asked it yet. What can be wanted
  // is bounded by the names that the engine itself has given.
  void want(const PluginState& state, const Request& request);
  // Notes that someone was told of a failure, which is therefore tried again when it expires.
  void note_interest_in_failure(const PluginState& state);

  // Inspects everything again, ignoring the cache. Returns at once.
  void rescan();

 private:
  using Clock = std::chrono::steady_clock;

  struct Slot {
    Plugin plugin;
    // Only the watcher touches the entry, and only while the slot is not busy.
    std::optional<Registry::CachedInspection> known;
    std::shared_ptr<const Inspection> stand_in;  // Set while `known` is out of date.
    bool is_stand_in_real = false;  // It holds the answers for the required architectures.
    InputWatch watch;
    unsigned spoiled_inspections = 0;  // In a row, by inputs that changed meanwhile.
    Clock::time_point rests_until;
    bool is_busy = false;
    bool must_refresh = false;
    bool is_rescan_owed = false;  // It was asked for while the slot was busy.
    Requests wanted;              // Someone is waiting for these.
    bool is_failure_watched = false;
    Stamp stamp_when_queued;
    std::stop_source stop;
    Activity activity;
  };
  using SlotPointer = std::shared_ptr<Slot>;

  void watch(const std::stop_token& stop);
  void look();
  void follow_discovery(const std::vector<Plugin>& plugins);
  void review(const SlotPointer& slot, bool is_rescan, InputReader& reader);
  Cache::Freshness freshness_of(Slot& slot, InputReader& reader) const;
  bool take_from_cache(Slot& slot, InputReader& reader);
  void adopt(Slot& slot, Registry::CachedInspection cached, Clock::time_point start);
  bool cares_about_failure(const Slot& slot) const;
  void enqueue(const SlotPointer& slot, bool is_out_of_date);
  void add_workers();
  void work();
  void inspect(const SlotPointer& slot, const std::stop_token& stop);
  void publish();

  std::shared_ptr<Registry> registry_;
  Metrics& metrics_;
  unsigned jobs_;
  Requests required_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_watcher_;
  std::vector<SlotPointer> slots_;
  std::map<std::string, SlotPointer> by_id_;
  std::deque<SlotPointer> queue_;
  std::shared_ptr<InputReader> reader_;  // Of the last look.
  Clock::time_point last_dequeue_;
  unsigned workers_ = 0;
  bool has_news_ = true;
  bool wants_rescan_ = false;
  bool wants_look_ = false;
  View view_;

  std::jthread watcher_;
};

}  // namespace archreg
