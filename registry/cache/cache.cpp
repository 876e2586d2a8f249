#include "registry/cache/cache.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/host.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

constexpr std::int64_t failure_lifetime = 300 * one_second;
// Being killed, or losing the supervisor, comes from outside and says little about the next try.
constexpr std::int64_t accident_lifetime = 5 * one_second;

bool steers_loading(std::string_view variable) {
  return starts_with_any(variable,
                         {"LD_", "OPENSSL_", "GLIBC_TUNABLES", "MALLOC_", "MKL_THREADING"});
}

// The shell changes these by itself.
bool is_noise(std::string_view variable) { return variable == "_" || variable == "OLDPWD"; }

// A diagnosis has no phase if no worker was seen to run.
bool is_accident(const Diagnosis& diagnosis) {
  return row_of(diagnosis.cause).caching == Caching::accident || !diagnosis.phase;
}

std::string resource_limits() {
  std::string text;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    text += fmt::format("{} ", limit.rlim_cur);
  }
  return text;
}

std::string as_text(const Conditions& conditions) {
  std::string text;
  for (const auto& [name, value] : conditions) text += fmt::format("{}={}\n", name, value);
  return text;
}

void add_differences(const Conditions& then, const Conditions& now, Strings& changes) {
  for (const auto& [name, value] : now) {
    const auto old = then.find(name);
    if (old == then.end()) {
      changes.push_back(name + " is newly set");
    } else if (old->second != value) {
      changes.push_back(name + " has changed");
    }
  }
  for (const auto& [name, value] : then) {
    if (!now.contains(name)) changes.push_back(name + " is no longer set");
  }
}

std::string describe_change(const Input& then, const Input& now) {
  if (then.stamp.kind == Stamp::Kind::absent) return then.path + " has appeared";
  return then.path + (now.stamp.kind == Stamp::Kind::absent ? " has gone" : " has changed");
}

// An entry's name starts with this. All of a plugin's rehearsals share one that is their own.
std::string plugin_part(const Plugin& plugin, bool is_rehearsal = false) {
  return fmt::format("{:016x}-",
                     checksum(plugin.kind + "\n" + plugin.runtime().identity(plugin.path) +
                              (is_rehearsal ? "\nrehearsal" : "")));
}

// An engine's other answers stand when its failures expire. This gives false if the failure is the
// whole plugin's.
bool forget_failures(const Plugin& plugin, Entry& entry) {
  if (!plugin.runtime().describes_on_request || entry.inspection->diagnosis ||
      entry.inspection->doubt || !entry.inspection->rehearsals.empty())
    return false;
  Inspection inspection = *entry.inspection;
  inspection.forget_failed_architectures();
  entry.inspection = std::make_shared<const Inspection>(std::move(inspection));
  entry.failure_terms.reset();
  return true;
}

// False if an input differs between the two, so that they cannot both be true.
bool add_earlier_inputs(std::vector<Input>& inputs, const std::vector<Input>& earlier) {
  for (const Input& input : earlier) {
    const auto same = std::ranges::lower_bound(inputs, input.path, {}, &Input::path);
    if (same != inputs.end() && same->path == input.path && same->digest != input.digest)
      return false;
  }
  std::vector<Input> all;
  std::ranges::set_union(inputs, earlier, std::back_inserter(all), {}, &Input::path, &Input::path);
  inputs = std::move(all);
  return true;
}

}  // namespace

Cache::Cache(const Settings& settings, Environment environment)
    : hasher_(settings.hash),
      store_(settings.cache_dir),
      environment_(std::move(environment)),
      limits_(fmt::format("{} {} {} {} {} {} {}", settings.timeout, settings.memory_limit_mib,
                          settings.experiment_budget.value_or(-1), settings.ptrace, geteuid(),
                          own_tracer(), resource_limits())),
      timeout_(settings.timeout),
      memory_limit_(settings.memory_limit_mib << 20),
      size_bound_(settings.cache_limit_mib << 20) {
  const CryptoPolicy& policy = crypto_policy();
  conditions_ = {
      {"archreg's version", ARCHREG_VERSION},
      {"the cache's format", std::to_string(cache_format)},
      {"the hash algorithm", hasher_.algorithm()},
      {"the CPU", cpu_features()},
      {"the crypto policy", fmt::format("{} {} {} {}", policy.allows_md5, policy.allows_sha256,
                                        policy.openssl_fips, policy.kernel_fips)}};
  for (const auto& [name, value] : environment_) {
    if (steers_loading(name) || settings.env.contains(name))
      conditions_[name] = hasher_.digest(value);
  }
  // Workers may be under another policy than this process.
  if (const auto file = environment_.find("OPENSSL_CONF"); file && is_regular_file(*file)) {
    conditions_["OpenSSL's configuration"] = hasher_.digest_file(*file).value_or("");
  }
  conditions_text_ = as_text(conditions_);
}

std::string Cache::name_for(const Plugin& plugin, const std::string& rehearsal) const {
  std::string conditions = conditions_text_ + rehearsal;
  // Two adapters of one kind may give different answers about one engine.
  if (plugin.is_engine()) conditions += plugin.manifest->file + "\n";
  // Programs with different Python paths keep an entry each, and a relative one follows the folder.
  if (const std::string path = environment_.get("PYTHONPATH");
      plugin.runtime().reads_python_path && !path.empty()) {
    for (const std::string& entry : split(path, ":", EmptyPieces::keep)) {
      conditions += absolute_path(entry.empty() ? "." : entry) + "\n";
    }
  }
  return fmt::format("{}{:016x}", plugin_part(plugin, !rehearsal.empty()), checksum(conditions));
}

Conditions Cache::variables_now(Conditions variables) const {
  for (auto& [name, digest] : variables) {
    auto value = environment_.find(name);
    // "LEAF_*" stands for all that start so.
    if (name.ends_with('*')) {
      Strings assignments = environment_.assignments();
      std::erase_if(assignments, [prefix = name.substr(0, name.size() - 1)](const auto& each) {
        return !each.starts_with(prefix);
      });
      value = record_text(assignments);
    }
    digest = value ? hasher_.digest(*value) : "unset";
  }
  return variables;
}

Conditions Cache::whole_environment() const {
  Conditions now;
  for (const auto& [name, value] : environment_) {
    if (!is_noise(name)) now[name] = fmt::format("{:x}", checksum(value));
  }
  return now;
}

Strings Cache::changes_to_failure(const Entry& entry) const {
  Strings changes;
  if (!entry.failure_terms) return changes;
  add_differences(entry.failure_terms->environment, whole_environment(), changes);
  if (entry.failure_terms->limits != limits_)
    changes.emplace_back("the limits, the user or the tracer have changed");
  if (entry.has_expired()) changes.emplace_back("the cached failure has expired");
  return changes;
}

Strings Cache::other_changes(const Entry& entry) const {
  Strings changes;
  add_differences(entry.conditions, conditions_, changes);
  add_differences(entry.variables, variables_now(entry.variables), changes);
  if (!entry.failure_terms && (entry.inspection->longest_wait > timeout_ ||
                               entry.inspection->peak_memory > memory_limit_)) {
    changes.emplace_back("the inspection needed more than the present limits allow");
  }
  // A stamp says nothing about what another user may read.
  if (entry.user != geteuid()) {
    for (const Input& input : entry.inputs) {
      if (input.stamp.kind == Stamp::Kind::file && access(input.path.c_str(), R_OK) != 0) {
        changes.push_back(input.path + " cannot be read by this user");
      }
    }
  }
  return changes;
}

Cache::Freshness Cache::check(Entry& entry, InputReader& reader) const {
  if (!entry.is_storable || !other_changes(entry).empty()) return Freshness::stale;
  bool is_renewed = false;
  for (Input* input : reader.in_need_of_reading(entry.inputs)) {
    if (!reader.is_unchanged(*input)) return Freshness::stale;
    is_renewed = is_renewed || input->is_settled;
  }
  if (!changes_to_failure(entry).empty()) return Freshness::failure_expired;
  return is_renewed ? Freshness::fresh_with_new_stamps : Freshness::fresh;
}

Cache::Freshness Cache::drop_expired_failures(const Plugin& plugin, Entry& entry,
                                              InputReader& reader) const {
  const Freshness freshness = check(entry, reader);
  if (freshness != Freshness::failure_expired) return freshness;
  return forget_failures(plugin, entry) && other_changes(entry).empty() ? Freshness::fresh
                                                                        : Freshness::stale;
}

std::optional<Entry> Cache::stored(const std::string& name) const {
  const auto bytes = store_.load(name);
  return bytes ? decode_entry(*bytes) : std::nullopt;
}

// Which variables a plugin reads is known only from its first entry. Where their values differ from
// that entry's, they choose another file, so that two shells do not evict each other's answers.
std::pair<std::string, std::optional<Entry>> Cache::load(const Plugin& plugin,
                                                         const std::string& rehearsal) const {
  std::string name = name_for(plugin, rehearsal);
  auto entry = stored(name);
  if (!entry) return {name, std::nullopt};
  if (const Conditions now = variables_now(entry->variables); now != entry->variables) {
    name = fmt::format("{}{:016x}", plugin_part(plugin, !rehearsal.empty()),
                       checksum(name + as_text(now)));
    entry = stored(name);
  }
  return {name, std::move(entry)};
}

void Cache::save(const Plugin& plugin, const Entry& entry, const std::string& rehearsal) const {
  store_.save(load(plugin, rehearsal).first, encode_entry(entry));
}

void Cache::recall_digests(const Plugin& plugin, InputReader& reader) const {
  const auto recall = [&](const std::optional<Entry>& entry) {
    if (entry && entry->conditions == conditions_) reader.reuse_digests(entry->inputs);
  };
  recall(load(plugin).second);
  const std::string start = plugin_part(plugin, /*is_rehearsal=*/true);
  std::string newest;
  for (const Store::File& file : store_.files()) {
    if (file.is_entry() && file.name.starts_with(start)) newest = file.name;
  }
  if (!newest.empty()) recall(stored(newest));
}

std::optional<Entry> Cache::find(const Plugin& plugin, InputReader& reader,
                                 const std::string& rehearsal) const {
  const TraceSpan span("cache", "find", plugin.id);
  auto [name, entry] = load(plugin, rehearsal);
  if (!entry || entry->kind != plugin.kind || !same_file(entry->path, plugin.path))
    return std::nullopt;
  const Freshness freshness = drop_expired_failures(plugin, *entry, reader);
  if (freshness == Freshness::stale) {
    reader.reuse_digests(entry->inputs);
    return std::nullopt;
  }
  if (freshness == Freshness::fresh_with_new_stamps) {
    try {
      store_.save(name, encode_entry(*entry));
    } catch (const Error&) {
      return std::move(
          entry);  // A read-only cache still hits; it only has to read the files again.
    }
  }
  return std::move(entry);
}

Entry Cache::make_entry(const Plugin& plugin, Inspection inspection, const Entry* earlier,
                        std::int64_t start, InputReader& reader) const {
  const TraceSpan span("cache", "read inputs", plugin.id);
  Entry entry{
      .kind = plugin.kind, .path = plugin.path, .conditions = conditions_, .user = geteuid()};
  const Dependencies dependencies = std::exchange(inspection.dependencies, {});
  if (earlier != nullptr) reader.reuse_digests(earlier->inputs);
  entry.inputs = reader.read_all(dependencies.paths);
  std::ranges::sort(entry.inputs, {}, &Input::path);
  ChangeDetector detector(start);
  entry.is_storable = std::ranges::none_of(
      entry.inputs, [&](const Input& input) { return detector.has_changed(input); });
  for (const std::string& path : dependencies.must_exist) {
    const bool is_on_disk = contains(path, "/") && !path.starts_with("/proc/");
    if (is_on_disk && !exists(path)) entry.is_storable = false;
  }
  for (const std::string& name : dependencies.variables) entry.variables[name];
  if (earlier != nullptr)
    entry.variables.insert(earlier->variables.begin(), earlier->variables.end());
  entry.variables = variables_now(entry.variables);
  entry.key = hasher_.digest(reader.read(plugin.path).digest + "\n" + conditions_text_ +
                             as_text(entry.variables));

  std::int64_t created = clock_now();
  if (earlier != nullptr && earlier->inspection->outcome == inspection.outcome &&
      add_earlier_inputs(entry.inputs, earlier->inputs)) {
    inspection.add_earlier(*earlier->inspection);
    if (earlier->failure_terms) created = earlier->failure_terms->created;
  }
  if (!inspection.is_flawless()) {
    entry.failure_terms = {
        whole_environment(), limits_, created,
        inspection.has_failure(is_accident) ? accident_lifetime : failure_lifetime};
  }
  entry.inspection = std::make_shared<const Inspection>(std::move(inspection));
  return entry;
}

Strings Cache::explain(const Plugin& plugin, InputReader& reader) const {
  auto [name, entry] = load(plugin);
  if (!entry) {
    // The nearest entry made under other conditions shows which of them differ. Of those that are
    // as near, the newest is taken.
    for (const Store::File& file : store_.files()) {
      if (file.name == name) return {"its entry is damaged, or of another format"};
      if (!file.is_entry() || !file.name.starts_with(plugin_part(plugin))) continue;
      auto other = stored(file.name);
      if (other && (!entry || other_changes(*other).size() <= other_changes(*entry).size())) {
        entry = std::move(other);
      }
    }
  }
  if (!entry) return {"it has no entry"};
  if (entry->conditions["the hash algorithm"] != hasher_.algorithm()) {
    return {"the hash algorithm has changed"};
  }
  Strings changes;
  for (Input& input : entry->inputs) {
    if (!reader.is_unchanged(input))
      changes.push_back(describe_change(input, reader.read(input.path)));
  }
  for (const Strings& more : {other_changes(*entry), changes_to_failure(*entry)}) {
    for (const std::string& change : more) add_once(changes, change);
  }
  if (const Requests open = entry->inspection->unanswered({}); changes.empty() && !open.empty()) {
    changes.push_back(fmt::format("{} of its {} architectures have not been inspected yet",
                                  open.size(), entry->inspection->listed_count()));
  }
  return changes;
}

std::size_t Cache::prune() const {
  constexpr std::int64_t hour = 3600;
  const std::size_t removed = store_.remove_if([&](const Store::File& file) {
    if (file.is_draft) return clock_now() / one_second - file.modified > hour;
    if (file.is_download) return false;
    const auto entry = stored(file.name);
    return !entry || !exists(entry->path) ||
           (entry->has_expired() && (entry->inspection->diagnosis || entry->inspection->doubt));
  });
  return removed + keep_size_bound();
}

}  // namespace archreg
