#include "daemon/live_catalog.hpp"

#include "daemon/log.hpp"
#include "diagnosis/elf/elf_file.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;

// Hung plugins may hold every regular worker, so a stalled queue gets extra ones.
constexpr unsigned most_extra_workers = 16;
constexpr auto stall_time = 250ms;
// Further ones get their turn when clients ask again.
constexpr std::size_t most_wanted_requests = 64;

std::shared_ptr<const Inspection> stand_in_for(const Plugin& plugin) {
  Inspection inspection{.formats = plugin.declared_formats()};
  if (!plugin.is_engine()) {
    for (const std::string& name : read_elf_file(plugin.path).declared_architectures) {
      if (is_valid_name(name)) inspection.architectures[name];
    }
  }
  inspection.has_every_name = !inspection.architectures.empty();
  return std::make_shared<const Inspection>(std::move(inspection));
}

Requests required_by(const Settings& settings) {
  Requests requests;
  for (const Requirement& each : settings.require_architectures)
    requests.emplace_back(Describe{each.architecture});
  return requests;
}

// Doubles from 2 to 32 s.
std::chrono::seconds rest_after(unsigned spoiled_inspections) {
  constexpr unsigned free_tries = 2;
  constexpr unsigned most_doublings = 5;
  if (spoiled_inspections <= free_tries) return 0s;
  return 1s * (1 << std::min(spoiled_inspections - free_tries, most_doublings));
}

// An entry that cannot be stored cannot be added to either, so its successor must hold everything.
Requests listed_names_and(const Inspection& inspection, Requests requests, const Requests& more) {
  requests.insert(requests.end(), more.begin(), more.end());
  for (const auto& [name, architecture] : inspection.architectures) {
    if (architecture.is_listed) requests.emplace_back(Describe{name});
  }
  return requests;
}

bool has_same_files(const Entry& entry) {
  return std::ranges::all_of(entry.inputs, [](const Input& input) {
    return input.stamp.kind == Stamp::Kind::folder || stamp_of(input.path) == input.stamp;
  });
}

void log_result(const Plugin& plugin, const Registry::CachedInspection& cached) {
  const Inspection& inspection = *cached.entry.inspection;
  const Diagnosis diagnosis = inspection.diagnosis.value_or(Diagnosis{});
  log_event(inspection.is_flawless() ? LogLevel::info : LogLevel::warning, "inspected",
            {{"plugin", plugin.id},
             {"cached", cached.use.hit ? "yes" : "no"},
             {"architectures", std::to_string(inspection.listed_count())},
             {"cause", inspection.diagnosis ? std::string(name_of(diagnosis.cause)) : ""},
             {"summary", diagnosis.summary},
             {"remedy", diagnosis.remedy},
             {"cache_warning", cached.use.warning}});
}

}  // namespace

LiveCatalog::LiveCatalog(std::shared_ptr<Registry> registry, Metrics& metrics)
    : registry_(std::move(registry)),
      metrics_(metrics),
      jobs_(registry_->settings().usable_jobs()),
      required_(required_by(registry_->settings())),
      wants_rescan_(registry_->settings().refresh),
      watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

LiveCatalog::~LiveCatalog() {
  watcher_.request_stop();
  watcher_.join();
  std::unique_lock lock(mutex_);
  queue_.clear();
  for (const SlotPointer& slot : slots_) slot->stop.request_stop();
  wake_watcher_.wait(lock, [this] { return workers_ == 0; });
}

LiveCatalog::View LiveCatalog::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

LiveCatalog::Activity LiveCatalog::activity(const std::string& plugin_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(plugin_id);
  return found != by_id_.end() ? found->second->activity : Activity{};
}

void LiveCatalog::want(const PluginState& state, const Request& request) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(state.plugin.id);
  if (found == by_id_.end() || state.is_pending) return;
  Slot& slot = *found->second;
  if (slot.wanted.size() < most_wanted_requests && !has(slot.wanted, request)) {
    slot.wanted.push_back(request);
    wants_look_ = true;
    wake_watcher_.notify_all();
  }
}

void LiveCatalog::note_interest_in_failure(const PluginState& state) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(state.plugin.id);
  if (found != by_id_.end() && !state.is_pending) found->second->is_failure_watched = true;
}

void LiveCatalog::rescan() {
  const std::scoped_lock lock(mutex_);
  wants_rescan_ = true;
  wake_watcher_.notify_all();
}

void LiveCatalog::watch(const std::stop_token& stop) {
  auto next_look = Clock::now();
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const auto start = Clock::now();
    const bool is_due = std::exchange(wants_look_, false) || start >= next_look || wants_rescan_;
    lock.unlock();
    try {
      if (is_due) look();
      publish();
      add_workers();
    } catch (const std::exception& error) {
      log_event(LogLevel::error, "cannot look for changes", {{"error", error.what()}});
    }
    // Both waits grow with the work, so that a large catalog does not keep a core busy.
    const auto spent = Clock::now() - start;
    if (is_due) next_look = start + std::clamp<Clock::duration>(spent * 1000, 500ms, 1800ms);
    std::this_thread::sleep_for(std::clamp<Clock::duration>(spent, 1ms, 100ms));
    lock.lock();
    const auto until = queue_.empty() ? next_look : std::min(next_look, Clock::now() + stall_time);
    wake_watcher_.wait_until(lock, stop, until,
                             [this] { return has_news_ || wants_rescan_ || wants_look_; });
  }
}

void LiveCatalog::look() {
  const TraceSpan span("cache", "look for changes");
  const auto reader = std::make_shared<InputReader>(registry_->cache().hasher());
  bool is_rescan = false;
  {
    const std::scoped_lock lock(mutex_);
    is_rescan = std::exchange(wants_rescan_, false);
    reader_ = reader;
  }
  follow_discovery(registry_->plugins());
  for (const SlotPointer& slot : slots_) review(slot, is_rescan, *reader);
  publish();
  const std::scoped_lock lock(mutex_);
  view_.validated_at = reader->began();
}

void LiveCatalog::follow_discovery(const std::vector<Plugin>& plugins) {
  if (std::ranges::equal(plugins, slots_, {}, {}, &Slot::plugin)) return;
  const std::scoped_lock lock(mutex_);
  std::map<std::string, SlotPointer> former = std::exchange(by_id_, {});
  slots_.clear();
  for (const Plugin& plugin : plugins) {
    const auto found = former.find(plugin.id);
    const bool is_same = found != former.end() && found->second->plugin == plugin;
    slots_.push_back(is_same ? former.extract(found).mapped()
                             : std::make_shared<Slot>(Slot{plugin}));
    by_id_[plugin.id] = slots_.back();
  }
  for (const auto& [id, slot] : former) slot->stop.request_stop();
  has_news_ = true;
}

void LiveCatalog::review(const SlotPointer& slot, bool is_rescan, InputReader& reader) {
  std::unique_lock lock(mutex_);
  if (slot->is_busy) {
    slot->is_rescan_owed = slot->is_rescan_owed || is_rescan;
    lock.unlock();
    // A plugin that is mended while it hangs need not wait for its deadline.
    if (stamp_of(slot->plugin.path) != slot->stamp_when_queued) slot->stop.request_stop();
    return;
  }
  is_rescan = std::exchange(slot->is_rescan_owed, false) || is_rescan;
  slot->must_refresh = slot->must_refresh || is_rescan;
  const bool has_answer = slot->known && !slot->stand_in;
  const bool is_wanted = !slot->wanted.empty();
  const bool cares = has_answer && cares_about_failure(*slot);
  const bool must_refresh = slot->must_refresh;
  lock.unlock();
  const auto freshness = has_answer ? freshness_of(*slot, reader) : Cache::Freshness::stale;
  if (freshness == Cache::Freshness::stale) {
    // What the cache holds must not queue behind plugins that hang.
    if (must_refresh || !take_from_cache(*slot, reader)) enqueue(slot, true);
  } else if ((freshness == Cache::Freshness::failure_expired && cares) || is_rescan || is_wanted) {
    enqueue(slot, false);
  }
}

Cache::Freshness LiveCatalog::freshness_of(Slot& slot, InputReader& reader) const {
  Entry& entry = slot.known.value().entry;
  const auto unchanged =
      entry.has_expired() ? Cache::Freshness::failure_expired : Cache::Freshness::fresh;
  if (Clock::now() < slot.rests_until && has_same_files(entry)) return unchanged;
  if (!slot.plugin.runtime().describes_on_request || !entry.is_storable)
    return registry_->cache().check(entry, reader);
  if (slot.watch.is_quiet()) return unchanged;
  slot.watch.renew(entry.inputs);
  // The pass's own reader may hold stamps from before the watch was set.
  InputReader afresh(registry_->cache().hasher());
  return registry_->cache().check(entry, afresh);
}

bool LiveCatalog::take_from_cache(Slot& slot, InputReader& reader) {
  const auto start = Clock::now();
  auto cached = registry_->find_cached(slot.plugin, {}, reader);
  if (!cached || !cached->entry.inspection->unanswered(required_).empty()) return false;
  adopt(slot, std::move(*cached), start);
  return true;
}

void LiveCatalog::adopt(Slot& slot, Registry::CachedInspection cached, Clock::time_point start) {
  log_result(slot.plugin, cached);
  metrics_.count_inspection(*cached.entry.inspection, cached.use.hit,
                            std::chrono::duration<double>(Clock::now() - start).count());
  slot.watch = {};
  // Files that come and go in one of its folders would have an engine imported without end.
  const bool is_spoiled = !cached.entry.is_storable && slot.plugin.runtime().describes_on_request;
  slot.spoiled_inspections = is_spoiled ? slot.spoiled_inspections + 1 : 0;
  slot.rests_until = Clock::now() + rest_after(slot.spoiled_inspections);

  const std::scoped_lock lock(mutex_);
  slot.known = std::move(cached);
  slot.stand_in = nullptr;
  slot.must_refresh = false;
  slot.is_failure_watched = false;
  slot.activity = {};
  has_news_ = true;
}

// Importing an engine every few minutes, for models that nobody asks about, would not be idling.
bool LiveCatalog::cares_about_failure(const Slot& slot) const {
  const Inspection& inspection = *slot.known->entry.inspection;
  if (!slot.plugin.runtime().describes_on_request || slot.is_failure_watched ||
      inspection.outcome != Inspection::Outcome::described)
    return true;
  return std::ranges::any_of(
      registry_->settings().require_architectures, [&](const Requirement& required) {
        const auto found = inspection.architectures.find(required.architecture);
        return found != inspection.architectures.end() && found->second.has_failed();
      });
}

void LiveCatalog::enqueue(const SlotPointer& slot, bool is_out_of_date) {
  const Stamp stamp = stamp_of(slot->plugin.path);
  const auto stand_in = is_out_of_date ? stand_in_for(slot->plugin) : nullptr;
  const std::scoped_lock lock(mutex_);
  slot->stamp_when_queued = stamp;
  slot->stand_in = stand_in;
  slot->is_stand_in_real = false;
  slot->is_busy = true;
  slot->stop = {};
  slot->activity.phase = "queued";
  if (queue_.empty()) last_dequeue_ = Clock::now();
  const auto is_provided = [&](const Request& request) {
    return stand_in->find(request) != nullptr;
  };
  const bool is_required =
      stand_in &&
      (slot->plugin.is_engine() ? !required_.empty() : std::ranges::any_of(required_, is_provided));
  queue_.insert(is_required ? queue_.begin() : queue_.end(), slot);
  has_news_ = true;
}

void LiveCatalog::add_workers() {
  const std::scoped_lock lock(mutex_);
  const bool is_stalled = Clock::now() - last_dequeue_ >= stall_time;
  const unsigned allowed =
      is_stalled ? std::min(workers_ + jobs_, jobs_ + most_extra_workers) : jobs_;
  for (std::size_t left = queue_.size(); left > 0 && workers_ < allowed; --left, ++workers_) {
    std::thread([this] { work(); }).detach();  // The destructor waits for `workers_` to reach 0.
  }
}

void LiveCatalog::work() {
  std::unique_lock lock(mutex_);
  while (!queue_.empty()) {
    const SlotPointer slot = std::move(queue_.front());
    queue_.pop_front();
    last_dequeue_ = Clock::now();
    const std::stop_token stop = slot->stop.get_token();
    lock.unlock();
    inspect(slot, stop);
    lock.lock();
    slot->is_busy = false;
    has_news_ = true;
    wake_watcher_.notify_all();
    if (queue_.empty()) {
      lock.unlock();
      registry_->tidy_up();
      lock.lock();
    }
  }
  --workers_;
  wake_watcher_.notify_all();
}

void LiveCatalog::inspect(const SlotPointer& slot, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto reader = reader_;
  Registry::InspectOptions options{.refresh = slot->must_refresh};
  if (slot->known && !slot->stand_in && !options.refresh) {
    options.held = slot->known->entry;
    options.requests = slot->wanted;
  }
  const Requests requests = options.requests;
  const bool puts_required_first =
      slot->stand_in && slot->plugin.runtime().describes_on_request && !required_.empty();
  if (puts_required_first) options.requests = required_;
  const auto start = Clock::now();
  lock.unlock();
  try {
    const auto on_phase = [&](const std::string& phase) {
      const std::scoped_lock phase_lock(mutex_);
      slot->activity = {phase};
    };
    auto cached = registry_->inspect(slot->plugin, std::move(options), *reader, on_phase, stop);
    if (puts_required_first) {
      const std::scoped_lock early_lock(mutex_);
      slot->stand_in = cached.entry.inspection;
      slot->is_stand_in_real = has_news_ = true;
      wake_watcher_.notify_all();
    }
    // What the last step left open would be missing from the list, or keep the daemon unready.
    for (Requests more : {Requests{}, required_}) {
      if (cached.entry.inspection->unanswered(more).empty()) continue;
      if (!cached.entry.is_storable)
        more = listed_names_and(*cached.entry.inspection, required_, requests);
      cached = registry_->inspect(slot->plugin, {.requests = more, .held = cached.entry}, *reader,
                                  on_phase, stop);
    }
    adopt(*slot, std::move(cached), start);
    lock.lock();
    std::erase_if(slot->wanted, [&](const Request& request) {
      return has(requests, request) || !slot->known->entry.inspection->needs_asking(request);
    });
  } catch (const std::exception& error) {
    if (stop.stop_requested()) return;
    metrics_.count_trouble();
    lock.lock();
    if (std::exchange(slot->activity.trouble, error.what()) != error.what()) {
      log_event(LogLevel::error, "cannot inspect",
                {{"plugin", slot->plugin.id}, {"error", error.what()}});
    }
  }
}

void LiveCatalog::publish() {
  std::vector<PluginState> current;
  std::vector<PluginState> settled;
  bool is_pending = false;
  std::unique_lock lock(mutex_);
  if (!has_news_) return;
  has_news_ = false;
  for (const SlotPointer& slot : slots_) {
    if (slot->known) settled.push_back(slot->known->state(slot->plugin));
    if (slot->stand_in) {
      current.push_back({.plugin = slot->plugin,
                         .inspection = slot->stand_in,
                         .is_pending = true,
                         .is_partial = slot->is_stand_in_real});
      is_pending = true;
    } else if (slot->known) {
      current.push_back(settled.back());
    } else {
      return;  // The look that found this plugin was cut short; the next one will queue it.
    }
  }
  const bool has_settled = view_.settled != nullptr || settled.size() == slots_.size();
  lock.unlock();

  View view{std::make_shared<const Catalog>(std::move(current))};
  if (has_settled) {
    view.settled = is_pending ? std::make_shared<const Catalog>(std::move(settled)) : view.current;
  }
  lock.lock();
  view.validated_at = view_.validated_at != 0 ? view_.validated_at : reader_->began();
  std::swap(view_, view);
  lock.unlock();
}

}  // namespace archreg
