#include "registry/registry.hpp"

#include <fmt/format.h>

#include <set>

#include "inspector/runner/warm_worker.hpp"
#include "registry/cache/early_digests.hpp"
#include "registry/discovery.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

Inspection unreadable_folder(const std::string& path) {
  const std::string reason = list_folder(path) ? "it changed meanwhile" : error_text(errno);
  return {.diagnosis =
              Diagnosis{.cause = Cause::unreadable_folder,
                        .culprit = path,
                        .summary = "The plugin folder " + path + " cannot be read: " + reason + ".",
                        .remedy = "Restore it, or give this user permission to list it."},
          .dependencies = {.paths = {path}}};
}

}  // namespace

Registry::Registry(Settings settings, Installation installation, const Environment& environment)
    : settings_(std::move(settings)),
      installation_(std::move(installation)),
      inspector_(settings_, installation_, environment),
      cache_(settings_, inspector_.worker_environment()) {}

std::vector<Plugin> Registry::plugins() const {
  std::vector<Plugin> found = discover(settings_, installation_, inspector_.worker_environment());
  if (settings_.plugin.empty()) return found;
  Strings ids;
  for (const Plugin& plugin : found) {
    if (plugin.id == settings_.plugin) return {plugin};
    ids.push_back(plugin.id);
  }
  refuse_plugin_id(settings_.plugin, ids);
}

std::vector<Plugin> Registry::checked_plugins() const {
  check_named_paths(settings_, installation_);
  return plugins();
}

Registry::CachedInspection Registry::as_hit(Entry entry) const {
  CacheUse use{.hit = true, .algorithm = cache_.hasher().algorithm(), .key = entry.key};
  return {std::move(entry), std::move(use)};
}

std::optional<Registry::CachedInspection> Registry::find_cached(const Plugin& plugin,
                                                                const Requests& requests,
                                                                InputReader& reader) const {
  auto entry = cache_.find(plugin, reader);
  if (!entry || !entry->inspection->unanswered(requests).empty()) return std::nullopt;
  return as_hit(std::move(*entry));
}

Registry::CachedInspection Registry::inspect(const Plugin& plugin, InspectOptions options,
                                             InputReader& reader,
                                             const Inspector::ProgressHandler& on_phase,
                                             const std::stop_token& stop) {
  const std::string name = cache_.name_for(plugin);
  // Long enough for the holder's inspection and experiments; any longer, and it has stalled.
  const double patience = settings_.timeout +
                          settings_.experiment_seconds(plugin.runtime().most_experiment_seconds) +
                          10;
  const Descriptor lock = [&] {
    const TraceSpan span("cache", "lock", plugin.id);
    return cache_.store().lock(name, patience, stop);
  }();
  std::optional<Entry> earlier;
  if (!options.refresh) {
    InputReader fresh_look(cache_.hasher());
    const bool holds =
        options.held &&
        cache_.drop_expired_failures(plugin, *options.held, fresh_look) != Cache::Freshness::stale;
    earlier = holds ? std::move(options.held) : cache_.find(plugin, fresh_look);
  }
  if (earlier) {
    options.requests = earlier->inspection->unanswered(options.requests);
    if (options.requests.empty()) return as_hit(std::move(*earlier));
  }

  const std::int64_t start = first_file_time_after(reader.began());
  std::optional<EarlyDigests> early;
  if (plugin.runtime().describes_on_request) {
    if (earlier) reader.reuse_digests(earlier->inputs);
    early.emplace(reader);
  }
  Inspection inspection = plugin.kind == unreadable_folder_kind
                              ? unreadable_folder(plugin.path)
                              : inspector_.inspect(plugin, options.requests, on_phase, stop);
  early.reset();
  return store(plugin, cache_.make_entry(plugin, std::move(inspection),
                                         earlier ? &*earlier : nullptr, start, reader));
}

Registry::CachedInspection Registry::store(const Plugin& plugin, Entry entry,
                                           const std::string& rehearsal) {
  CachedInspection cached{std::move(entry)};
  cached.use = {.algorithm = cache_.hasher().algorithm(), .key = cached.entry.key};
  try {
    const TraceSpan span("cache", "store", plugin.id);
    if (cached.entry.is_storable) cache_.save(plugin, cached.entry, rehearsal);
    has_stored_ = true;
  } catch (const Error& error) {
    cached.use.warning = std::string("the answer was not cached: ") + error.what();
  }
  return cached;
}

std::vector<Registry::CachedInspection> Registry::rehearse(
    const Plugin& plugin, const std::vector<RehearsalOrder>& orders, const RehearsalMeans& means) {
  InputReader reader(cache_.hasher());
  const bool is_slow_to_start = plugin.runtime().describes_on_request;
  std::vector<CachedInspection> results(orders.size());
  std::vector<Requests> parts;
  std::set<std::string> prepared;
  for (std::size_t index = 0; index < orders.size(); ++index) {
    const RehearsalOrder& order = orders[index];
    if (auto entry = settings_.refresh ? std::nullopt : cache_.find(plugin, reader, order.key)) {
      results[index] = as_hit(std::move(*entry));
    } else if (prepared.insert(order.key).second) {
      const Rehearse request = order.prepare();
      const auto alike = std::ranges::find_if(parts, [&](const Requests& each) {
        return is_slow_to_start && request.has_setup_of(std::get<Rehearse>(each[0]));
      });
      Requests& part = alike != parts.end() ? *alike : parts.emplace_back();
      part.emplace_back(request);
      if (is_slow_to_start) part.insert(part.end(), order.names.begin(), order.names.end());
    }
  }
  if (parts.empty()) return results;
  if (!settings_.refresh) cache_.recall_digests(plugin, reader);
  const Answers answers = rehearse_parts(plugin, parts, means, reader);
  for (std::size_t index = 0; index < orders.size(); ++index) {
    if (answers.contains(orders[index].key)) results[index] = answers.at(orders[index].key);
  }
  return results;
}

// Parts that one warm worker can serve go to it together. Several workers run side by side.
Registry::Answers Registry::rehearse_parts(const Plugin& plugin, const std::vector<Requests>& parts,
                                           const RehearsalMeans& means, InputReader& reader) {
  const bool is_slow_to_start = plugin.runtime().describes_on_request;
  const unsigned most_workers = is_slow_to_start ? settings_.usable_jobs() : 1;
  std::mutex mutex;
  RehearsalMeans in_turn = means;
  in_turn.on_progress = [&](const Progress& now) {
    const std::scoped_lock lock(mutex);
    if (means.on_progress) means.on_progress(now);
  };
  Answers answers;
  std::vector<Batch> batches;
  const auto run_batches = [&] {
    for_each_in_parallel(batches.size(), most_workers, [&](std::size_t index) {
      Answers own = rehearse_batch(plugin, batches[index], in_turn, reader);
      const std::scoped_lock lock(mutex);
      answers.merge(own);
    });
    batches.clear();
  };
  for (const Requests& part : parts) {
    WarmStart warm;
    if (is_slow_to_start && means.find_warm)
      warm = means.find_warm(plugin, std::get<Rehearse>(part[0]));
    const auto same = std::ranges::find_if(
        batches, [&](const Batch& each) { return warm.worker && each.warm.worker == warm.worker; });
    if (same != batches.end()) {
      same->parts.push_back(part);
      continue;
    }
    batches.push_back({{part}, std::move(warm)});
    // A worker has begun to load by now, and takes memory even before it is asked.
    if (batches.size() >= std::max<std::size_t>(most_workers, 2)) run_batches();
  }
  run_batches();
  return answers;
}

Registry::Answers Registry::rehearse_batch(const Plugin& plugin, const Batch& batch,
                                           const RehearsalMeans& means, InputReader& reader) {
  const WarmStart& warm = batch.warm;
  Requests requests;
  for (const Requests& part : batch.parts)
    requests.insert(requests.end(), part.begin(), part.end());
  if (warm.known) reader.reuse_digests(warm.known->inputs);
  const std::int64_t start = warm.worker ? warm.current_at : first_file_time_after(reader.began());
  std::optional<EarlyDigests> early;
  if (plugin.runtime().describes_on_request && !(warm.worker && warm.worker->has_loaded()))
    early.emplace(reader);
  const auto on_phase = [&](const std::string& phase) {
    means.on_progress({.plugin = plugin.id, .phase = phase, .is_rehearsal = true});
  };
  Inspection all = inspector_.inspect(plugin, requests, on_phase, means.stop, warm.worker.get());
  early.reset();
  Answers results;
  if (batch.parts.size() > 1 && all.rehearsals.empty()) {
    // The warm worker was lost, and no other is known to serve them all.
    for (const Requests& part : batch.parts)
      results.merge(rehearse_batch(plugin, {{part}}, means, reader));
    return results;
  }
  auto rehearsals = std::exchange(all.rehearsals, {});
  for (const Request& request : requests) {
    if (!is_rehearsal(request)) continue;
    const std::string& key = std::get<Rehearse>(request).key;
    Inspection own = all;
    if (rehearsals.contains(key)) own.rehearsals[key] = rehearsals[key];
    // An engine that did not start, for no settled reason, may have run short of something.
    const bool met_trouble = rehearsals.contains(key)
                                 ? rehearsals[key].was_interrupted()
                                 : !own.diagnosis || row_of(own.diagnosis->cause).experimenting ==
                                                         Experimenting::can_help;
    Entry entry = cache_.make_entry(plugin, std::move(own), nullptr, start, reader);
    if (met_trouble) entry.is_storable = false;
    results[key] = store(plugin, std::move(entry), key);
  }
  return results;
}

std::string Registry::Progress::text() const {
  std::string step = phase == "exit" ? "finishing" : phase;
  if (has({"start", "load"}, phase) || (is_rehearsal && phase == "describe")) step = "starting it";
  if (step == "describe") step = "loading its models";
  if (is_rehearsal) return fmt::format("rehearsing on {}: {}", plugin, step);
  return fmt::format("inspecting {}{}: {}", plugin,
                     total > 1 ? fmt::format(" ({} of {})", done + 1, total) : "", step);
}

void Registry::tidy_up(bool has_stored) {
  inspector_.end_idle_supervisors();
  try {
    if (has_stored_.exchange(false) || has_stored) cache_.keep_size_bound();
  } catch (const Error&) {
    return;  // Other users' entries in a shared folder are theirs to remove.
  }
}

Catalog Registry::scan(const std::vector<Plugin>& plugins, const Requests& requests,
                       const std::string& format, const ProgressHandler& on_progress,
                       const std::stop_token& stop) {
  InputReader reader(cache_.hasher());
  std::vector<PluginState> states(plugins.size());
  std::vector<std::size_t> misses;
  for (std::size_t index = 0; index < plugins.size(); ++index) {
    if (Strings formats = plugins[index].declared_formats(); !Inspection::reads(formats, format)) {
      states[index] = {
          plugins[index],
          std::make_shared<const Inspection>(Inspection{.formats = std::move(formats)}),
          {.algorithm = cache_.hasher().algorithm()}};
      continue;
    }
    if (const auto cached =
            settings_.refresh ? std::nullopt : find_cached(plugins[index], requests, reader)) {
      states[index] = cached->state(plugins[index]);
    } else {
      misses.push_back(index);
    }
  }
  if (misses.empty()) return Catalog(std::move(states));

  std::mutex mutex;
  std::atomic<std::size_t> done = 0;
  std::stop_source trouble;
  const std::stop_callback pass_on(stop, [&] { trouble.request_stop(); });
  for_each_in_parallel(misses.size(), settings_.usable_jobs(), [&](std::size_t turn) {
    const Plugin& plugin = plugins[misses[turn]];
    const auto on_phase = [&](const std::string& phase) {
      const std::scoped_lock lock(mutex);
      if (on_progress) on_progress({done, misses.size(), plugin.id, phase});
    };
    on_phase("start");
    try {
      states[misses[turn]] =
          inspect(plugin, {requests, settings_.refresh}, reader, on_phase, trouble.get_token())
              .state(plugin);
    } catch (const std::exception&) {
      // Later ones only say that they were cancelled.
      if (trouble.request_stop() || stop.stop_requested()) throw;
    }
    ++done;
  });
  tidy_up();
  return Catalog(std::move(states));
}

}  // namespace archreg
