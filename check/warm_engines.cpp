#include "check/warm_engines.hpp"

#include "support/host.hpp"

namespace archreg {
using namespace std::chrono_literals;

namespace {

// `fit` has five GPUs. An imported engine and its fork take up to 2 GiB.
std::size_t most_warm_workers() { return std::clamp<std::size_t>(usable_memory() >> 31, 2, 6) - 1; }

}  // namespace

bool WarmEngines::is_usable(Slot& slot) const {
  if (!slot.worker || slot.worker->has_ended()) return false;
  if (!slot.inputs) return true;
  InputReader reader(registry_.cache().hasher());
  if (registry_.cache().check(*slot.inputs, reader) == Cache::Freshness::stale) return false;
  slot.current_at = reader.began();
  return true;
}

void WarmEngines::start(Slot& slot) {
  slot.worker.reset();
  slot.inputs.reset();
  slot.current_at = first_file_time_after(clock_now());
  slot.worker = registry_.inspector().warm_up(slot.plugin, slot.setup);
}

Registry::WarmStart WarmEngines::engine_for(const Plugin& plugin, const Rehearse& setup) {
  std::list<Slot>& slots = slots_[plugin.id];
  slots.remove_if([&](Slot& each) { return each.plugin != plugin || !is_usable(each); });
  auto found = std::ranges::find_if(
      slots, [&](const Slot& each) { return each.worker->is_set_up_for(setup); });
  if (found == slots.end())
    found = std::ranges::find_if(slots, [&](Slot& each) { return each.worker->can_serve(setup); });
  if (found != slots.end()) {
    slots.splice(slots.begin(), slots, found);
  } else {
    if (slots.size() >= most_warm_workers()) slots.pop_back();
    start(slots.emplace_front(Slot{plugin,
                                   {.trusts_remote_code = setup.trusts_remote_code,
                                    .hardware = setup.hardware,
                                    .variables = setup.variables}}));
  }
  return {slots.front().worker, slots.front().current_at, slots.front().inputs};
}

void WarmEngines::note_inputs(Slot& slot, const std::stop_token& stop) {
  const Cache& cache = registry_.cache();
  Inspection listing = registry_.inspector().inspect(slot.plugin, {}, {}, stop, slot.worker.get());
  InputReader reader(cache.hasher());
  cache.recall_digests(slot.plugin, reader);
  slot.inputs = std::make_shared<Entry>(
      cache.make_entry(slot.plugin, std::move(listing), nullptr, slot.current_at, reader));
}

Strings WarmEngines::keep_loaded(const std::vector<Plugin>& plugins, const std::stop_token& stop) {
  std::erase_if(slots_, [&](const auto& entry) {
    return entry.second.empty() || std::ranges::count(plugins, entry.second.front().plugin) == 0;
  });
  Strings started;
  for (const Plugin& plugin : plugins) {
    if (!plugin.runtime().describes_on_request) continue;
    std::list<Slot>& slots = slots_[plugin.id];
    slots.remove_if([](const Slot& each) { return !each.setup.variables.empty(); });
    slots.resize(1);
    Slot& slot = slots.front();
    slot.plugin = plugin;
    if (is_usable(slot)) {
      slot.pause = {};
    } else if (Clock::now() >= slot.next_try) {
      slot.pause = std::clamp<Clock::duration>(slot.pause * 2, 1s, 5min);
      slot.next_try = Clock::now() + slot.pause;
      start(slot);
      started.push_back(plugin.id);
    }
  }
  for (auto& [id, slots] : slots_) {
    Slot& slot = slots.front();
    if (!slot.worker || slot.inputs) continue;
    note_inputs(slot, stop);
    slot.next_try = Clock::now() + slot.pause;
  }
  return started;
}

bool WarmEngines::is_loaded(const std::string& plugin_id) const {
  const auto found = slots_.find(plugin_id);
  const WarmWorker* worker = found != slots_.end() && !found->second.empty()
                                 ? found->second.front().worker.get()
                                 : nullptr;
  return worker != nullptr && worker->has_loaded() && !worker->has_ended();
}

}  // namespace archreg
