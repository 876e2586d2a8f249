#pragma once

#include <chrono>
#include <list>
#include <map>

#include "inspector/runner/warm_worker.hpp"
#include "registry/registry.hpp"

namespace archreg {

// Keeps engines that are slow to start loaded between rehearsals, and never offers one that has
// died or whose files have changed. For one thread.
class WarmEngines {
 public:
  explicit WarmEngines(Registry& registry) : registry_(registry) {}

  // Gives a worker that can serve this setup, or else starts one, and returns while it loads. A few
  // are kept for each engine. Throws ScratchError.
  Registry::WarmStart engine_for(const Plugin& plugin, const Rehearse& setup);

  // For a daemon: waits until each of these is loaded, as it last was set up, and ends all other
  // workers. One that does not load is tried less and less often. Gives the ids of those that it
  // started.
  Strings keep_loaded(const std::vector<Plugin>& plugins, const std::stop_token& stop);
  bool is_loaded(const std::string& plugin_id) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Slot {
    Plugin plugin;
    Rehearse setup{.hardware = {usual_gpu()}};
    std::shared_ptr<WarmWorker> worker;
    std::shared_ptr<Entry> inputs;  // What the loading read. Only `keep_loaded` takes this.
    std::int64_t current_at = 0;    // The worker's code was that of the files at this time.
    Clock::duration pause{};
    Clock::time_point next_try;
  };
  bool is_usable(Slot& slot) const;
  void start(Slot& slot);
  void note_inputs(Slot& slot, const std::stop_token& stop);

  Registry& registry_;
  std::map<std::string, std::list<Slot>> slots_;  // By engine, with the last used first.
};

}  // namespace archreg
