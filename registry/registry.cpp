#include "registry/registry.hpp"

#include <thread>

#include "registry/discovery.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

Inspection unreadable_folder(const std::string& path) {
  const std::string reason = list_folder(path) ? "it changed meanwhile" : error_text(errno);
  return {.diagnosis =
              Diagnosis{.cause = "unreadable_folder",
                        .culprit = path,
                        .summary = "The plugin folder " + path + " cannot be read: " + reason + ".",
                        .remedy = "Restore it, or give this user permission to list it."},
          .dependencies = {.paths = {path}}};
}

// Runs `work` on up to `count` threads, this one included.
void in_parallel(unsigned count, const std::function<void()>& work) {
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < count) helpers.emplace_back(work);
  } catch (const std::system_error&) {
    return work();  // Short of threads, it only takes longer.
  }
  work();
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
  check_named_paths(settings_);
  return plugins();
}

std::optional<Registry::Knowledge> Registry::recall(const Plugin& plugin,
                                                    InputReader& reader) const {
  auto entry = cache_.find(plugin, reader);
  if (!entry) return std::nullopt;
  CacheUse use{.hit = true, .algorithm = cache_.hasher().algorithm(), .key = entry->key};
  return Knowledge{std::move(*entry), std::move(use)};
}

Registry::Knowledge Registry::inspect(const Plugin& plugin, bool refresh, InputReader& reader,
                                      const Inspector::ProgressHandler& on_phase,
                                      const std::stop_token& stop) {
  const std::string name = cache_.name_for(plugin);
  // Long enough for the holder's inspection and experiments; any longer, and it has stalled.
  const double patience = settings_.timeout + settings_.experiment_seconds() + 10;
  const Descriptor lock = cache_.store().lock(name, patience, stop);
  if (!refresh) {
    InputReader fresh_look(cache_.hasher());
    if (auto made_meanwhile = recall(plugin, fresh_look)) return std::move(*made_meanwhile);
  }

  const std::int64_t start = first_file_time_after(reader.began());
  Inspection inspection = plugin.kind == unreadable_folder_kind
                              ? unreadable_folder(plugin.path)
                              : inspector_.inspect(plugin, on_phase, stop);
  Knowledge knowledge{cache_.make_entry(plugin, std::move(inspection), start, reader)};
  knowledge.use = {.algorithm = cache_.hasher().algorithm(), .key = knowledge.entry.key};
  try {
    if (knowledge.entry.is_storable) cache_.store().save(name, knowledge.entry);
    has_stored_ = true;
  } catch (const Error& error) {
    knowledge.use.warning = std::string("the answer was not cached: ") + error.what();
  }
  return knowledge;
}

void Registry::tidy_up() {
  inspector_.rest();
  try {
    if (has_stored_.exchange(false)) cache_.keep_size_bound();
  } catch (const Error&) {
    return;  // Other users' entries in a shared folder are theirs to remove.
  }
}

Catalog Registry::scan(const std::vector<Plugin>& plugins, const ProgressHandler& on_progress) {
  InputReader reader(cache_.hasher());
  std::vector<PluginState> states(plugins.size());
  std::vector<std::size_t> misses;
  for (std::size_t index = 0; index < plugins.size(); ++index) {
    const auto known = settings_.refresh ? std::nullopt : recall(plugins[index], reader);
    if (known) {
      states[index] = known->state(plugins[index]);
    } else {
      misses.push_back(index);
    }
  }
  if (misses.empty()) return Catalog(std::move(states));

  std::mutex mutex;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  std::stop_source trouble;
  std::exception_ptr first_error;
  in_parallel(std::min<std::size_t>(settings_.usable_jobs(), misses.size()), [&] {
    try {
      for (std::size_t turn = 0; (turn = next++) < misses.size() && !trouble.stop_requested();
           ++done) {
        const Plugin& plugin = plugins[misses[turn]];
        const auto on_phase = [&](const std::string& phase) {
          const std::scoped_lock lock(mutex);
          if (on_progress) on_progress({done, misses.size(), plugin.id, phase});
        };
        on_phase("start");
        states[misses[turn]] =
            inspect(plugin, settings_.refresh, reader, on_phase, trouble.get_token()).state(plugin);
      }
    } catch (...) {
      if (trouble.request_stop()) first_error = std::current_exception();
    }
  });
  if (first_error) std::rethrow_exception(first_error);
  tidy_up();
  return Catalog(std::move(states));
}

}  // namespace archreg
