#include "registry/cache/cache.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {
namespace {

constexpr std::int64_t second = 1'000'000'000;
constexpr std::int64_t failure_lifetime = 300 * second;
// Being killed, or losing the supervisor, comes from outside and says little about the next try.
constexpr std::int64_t accident_lifetime = 5 * second;

bool steers_loading(std::string_view variable) {
  return starts_with_any(variable,
                         {"LD_", "OPENSSL_", "GLIBC_TUNABLES", "MALLOC_", "MKL_THREADING"});
}

// The shell changes these by itself.
bool is_noise(std::string_view variable) { return variable == "_" || variable == "OLDPWD"; }

bool is_accident(const Inspection& inspection) {
  const auto& diagnosis = inspection.diagnosis;
  return diagnosis && (diagnosis->cause == "killed" || !diagnosis->phase);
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

std::string plugin_part(const Plugin& plugin) {
  return fmt::format("{:016x}-", checksum(plugin.kind + "\n" + plugin.path));
}

}  // namespace

Cache::Cache(const Settings& settings, Environment environment)
    : hasher_(settings.hash),
      store_(settings.cache_dir),
      environment_(std::move(environment)),
      limits_(fmt::format("{} {} {} {} {} {}", settings.timeout, settings.memory_limit_mib,
                          settings.experiment_budget.value_or(-1), settings.ptrace, geteuid(),
                          own_tracer())),
      timeout_(settings.timeout),
      memory_limit_(settings.memory_limit_mib << 20),
      size_bound_(settings.cache_limit_mib << 20) {
  const CryptoPolicy& policy = crypto_policy();
  conditions_ = {
      {"archreg's version", ARCHREG_VERSION},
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

std::string Cache::name_for(const Plugin& plugin) const {
  return fmt::format("{}{:016x}", plugin_part(plugin), checksum(conditions_text_));
}

Conditions Cache::variables_now(const Entry& entry) const {
  Conditions now;
  if (entry.lifetime != 0) {
    for (const auto& [name, value] : environment_) {
      if (!is_noise(name)) now[name] = fmt::format("{:x}", checksum(value));
    }
    return now;
  }
  for (const auto& [name, unused] : entry.variables) {
    const auto value = environment_.find(name);
    now[name] = value ? hasher_.digest(*value) : "unset";
  }
  return now;
}

Strings Cache::other_changes(const Entry& entry) const {
  Strings changes;
  add_differences(entry.conditions, conditions_, changes);
  Strings variable_changes;
  add_differences(entry.variables, variables_now(entry), variable_changes);
  for (const std::string& change : variable_changes) add_once(changes, change);
  if (entry.lifetime != 0) {
    if (entry.limits != limits_)
      changes.emplace_back("the limits, the user or the tracer have changed");
  } else if (entry.inspection->longest_wait > timeout_ ||
             entry.inspection->peak_memory > memory_limit_) {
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

Cache::Standing Cache::check(Entry& entry, InputReader& reader) const {
  if (!entry.is_storable || !other_changes(entry).empty()) return Standing::outdated;
  bool is_renewed = false;
  for (Input& input : entry.inputs) {
    if (!reader.needs_reading(input)) continue;
    if (!reader.is_unchanged(input)) return Standing::outdated;
    is_renewed = is_renewed || input.is_settled;
  }
  if (entry.has_expired()) return Standing::expired;
  return is_renewed ? Standing::renewed : Standing::current;
}

std::optional<Entry> Cache::find(const Plugin& plugin, InputReader& reader) const {
  const std::string name = name_for(plugin);
  auto entry = store_.load(name);
  if (!entry || entry->kind != plugin.kind || entry->path != plugin.path) return std::nullopt;
  const Standing standing = check(*entry, reader);
  if (standing == Standing::expired || standing == Standing::outdated) return std::nullopt;
  if (standing == Standing::renewed) {
    try {
      store_.save(name, *entry);
    } catch (const Error&) {
      return entry;  // A read-only cache still hits; it only has to read the files again.
    }
  }
  return entry;
}

Entry Cache::make_entry(const Plugin& plugin, Inspection inspection, std::int64_t start,
                        InputReader& reader) const {
  Entry entry{
      .kind = plugin.kind, .path = plugin.path, .conditions = conditions_, .user = geteuid()};
  const Dependencies dependencies = std::exchange(inspection.dependencies, {});
  std::string content;
  for (const std::string& path : dependencies.paths) {
    const Input& input = entry.inputs.emplace_back(reader.read(path));
    if (changed_since(input, start)) entry.is_storable = false;
    if (path == plugin.path) content = input.digest;
  }
  for (const std::string& path : dependencies.must_exist) {
    if (!exists(path)) entry.is_storable = false;
  }
  for (const std::string& name : dependencies.variables) entry.variables[name];
  entry.variables = variables_now(entry);
  entry.key = hasher_.digest(content + "\n" + conditions_text_ + as_text(entry.variables));
  if (!inspection.is_flawless()) {
    entry.created = clock_now();
    entry.lifetime = is_accident(inspection) ? accident_lifetime : failure_lifetime;
    entry.limits = limits_;
    entry.variables = variables_now(entry);
  }
  entry.inspection = std::make_shared<const Inspection>(std::move(inspection));
  return entry;
}

Strings Cache::explain(const Plugin& plugin, InputReader& reader) const {
  const std::string name = name_for(plugin);
  std::optional<Entry> entry = store_.load(name);
  if (!entry) {
    // The newest entry made under other conditions shows which of them differ.
    for (const Store::File& file : store_.files()) {
      if (file.name == name) return {"its entry is damaged, or of another format"};
      if (!file.is_draft && file.name.starts_with(plugin_part(plugin))) {
        if (auto other = store_.load(file.name)) entry = std::move(other);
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
  for (std::string& change : other_changes(*entry)) changes.push_back(std::move(change));
  if (entry->has_expired()) changes.emplace_back("the cached failure has expired");
  return changes;
}

std::size_t Cache::prune() const {
  constexpr std::int64_t hour = 3600;
  const std::size_t removed = store_.remove_if([&](const Store::File& file) {
    if (file.is_draft) return clock_now() / second - file.modified > hour;
    const auto entry = store_.load(file.name);
    return !entry || entry->has_expired() || !exists(entry->path);
  });
  return removed + keep_size_bound();
}

}  // namespace archreg
