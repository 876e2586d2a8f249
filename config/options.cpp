#include "config/options.hpp"

#include <fmt/format.h>
#include <pwd.h>

#include <array>
#include <cmath>

#include "support/address.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

[[noreturn]] void refuse(const RawValue& value, std::string_view allowed) {
  throw UsageError(fmt::format("{}: expected {}, not '{}'", value.origin, allowed, value.text));
}

RawValue with_text(RawValue value, std::string text) {
  value.text = std::move(text);
  return value;
}

double seconds(const RawValue& value, double least) {
  constexpr double day = 86400;
  const auto number = parse_number<double>(trim(value.text));
  if (!number || std::isnan(*number) || *number < least || *number > day) {
    refuse(value, fmt::format("a number of seconds from {} to {}", least, day));
  }
  return *number;
}

std::uint64_t whole_number(const RawValue& value, std::string_view unit, std::uint64_t least,
                           std::uint64_t most) {
  const auto number = parse_number<std::uint64_t>(trim(value.text));
  if (!number || *number < least || *number > most) {
    refuse(value, fmt::format("a whole number of {} from {} to {}", unit, least, most));
  }
  return *number;
}

bool boolean(const RawValue& value) {
  const std::string word = lower_case(trim(value.text));
  if (has({"true", "yes", "on", "1"}, word)) return true;
  if (has({"false", "no", "off", "0"}, word)) return false;
  refuse(value, "true or false");
}

std::string one_of(const RawValue& value, const Strings& choices) {
  std::string word = lower_case(trim(value.text));
  if (!has(choices, word)) refuse(value, "one of " + join(choices, ", "));
  return word;
}

std::string name(const RawValue& value) {
  if (trim(value.text).empty()) refuse(value, "a name");
  return std::string(trim(value.text));
}

std::pair<std::string, std::string> assignment(const RawValue& value, std::string_view form) {
  const std::size_t equals = value.text.find('=');
  if (equals == 0 || equals == std::string::npos) refuse(value, form);
  return {value.text.substr(0, equals), value.text.substr(equals + 1)};
}

void add_engine(Settings& settings, const RawValue& value) {
  if (const auto release = parse_engine_release(trim(value.text));
      release && !release->version.empty()) {
    settings.engines.push_back({release->name, "", value.id, value.origin, release->version});
    return;
  }
  const auto [kind, path] =
      assignment(value, "KIND=PATH, an engine's kind and where it is installed, or NAME@VERSION");
  settings.engines.push_back({lower_case(trim(kind)),
                              resolve_path(with_text(value, std::string(trim(path)))), value.id,
                              value.origin});
}

void set_variable(Settings& settings, const RawValue& value) {
  const auto [variable, content] = assignment(value, "NAME=VALUE");
  settings.env[variable] = content;
}

void set_server(Settings& settings, const RawValue& value) {
  if (value.text.empty()) return;  // Overrides a lower source, to work in process.
  const auto address = parse_server(trim(value.text));
  if (!address) refuse(value, "unix:PATH or http://HOST:PORT");
  settings.server = address->socket.empty()
                        ? std::string(trim(value.text))
                        : "unix:" + resolve_path(with_text(value, address->socket));
}

void set_listen(Settings& settings, const RawValue& value) {
  if (!parse_host_and_port(trim(value.text))) refuse(value, "HOST:PORT, such as 127.0.0.1:8421");
  settings.listen = trim(value.text);
}

void set_socket_mode(Settings& settings, const RawValue& value) {
  const auto mode = parse_number<unsigned>(replace_all(std::string(trim(value.text)), "0o", ""), 8);
  if (!mode || *mode > 0777) refuse(value, "an octal mode, such as 0660");
  settings.socket_mode = *mode;
}

void add_requirement(Settings& settings, const RawValue& value) {
  const Strings words = split(name(value), "+", EmptyPieces::keep);
  const Strings target = split(words[0], "@", EmptyPieces::keep);
  if (has(words, "") || has(target, "") || target.size() > 2) {
    refuse(value,
           "NAME[@PLUGIN][+CAPABILITY]..., such as ExampleForCausalLM@libexample+supports_lora");
  }
  settings.require_architectures.push_back(
      {target[0], target.size() == 2 ? target[1] : "", Strings(words.begin() + 1, words.end())});
}

void add_required_model(Settings& settings, const RawValue& value) {
  const std::string text = name(value);
  const std::size_t end = std::min(text.find(" -- "), text.size());
  Strings arguments = split(text.substr(end), " \t\n");
  if (!arguments.empty()) arguments.erase(arguments.begin());
  if (contains(text.substr(0, end), "://") ||
      (!arguments.empty() && !arguments[0].starts_with('-'))) {
    refuse(value,
           "a model's folder or file on this host, and perhaps ' -- ' and the engine's options");
  }
  settings.require_models.push_back(
      {resolve_path(with_text(value, std::string(trim(text.substr(0, end))))), arguments});
}

constexpr std::uint64_t most_mebibytes = 1 << 24;
using enum Shape;
using enum Scope;
using S = Settings&;
using V = const RawValue&;

constexpr std::array table{
    Option{"plugin_dirs", "--plugin-dir", "DIR", list, inspection, "A folder of .so plugins",
           [](S s, V v) { add_once(s.plugin_dirs, resolve_path(v)); }},
    Option{"plugin_files", "--plugin-file", "FILE", list, inspection, "One .so plugin",
           [](S s, V v) { s.plugin_files.push_back({"", resolve_path(v), v.id}); }},
    Option{"engines", "--engine", "KIND=PATH", list, inspection,
           "An engine and its folder, program or library; or NAME@VERSION", add_engine},
    Option{"adapter_dirs", "--adapter-dir", "DIR", list, inspection,
           "A folder of adapters, each DIR/KIND/engine.yaml",
           [](S s, V v) { add_once(s.adapter_dirs, resolve_path(v)); }},
    Option{"plugin", "--plugin", "ID", single, client, "Ask this engine or plugin only",
           [](S s, V v) { s.plugin = name(v); }},
    Option{"allow", "--allow", "WHAT", list, client,
           "Let pass: absent-files, not-judged, serves-wrongly, no-chat, other-version",
           [](S s, V v) { s.allow.merge(parse_allowances(v.text, v.origin)); }},
    Option{"cache_dir", "--cache-dir", "DIR", single, inspection, "Where answers are cached",
           [](S s, V v) { s.cache_dir = resolve_path(v); }},
    Option{"cache_limit", "--cache-limit", "MIB", single, inspection, "The cache's size bound",
           [](S s, V v) { s.cache_limit_mib = whole_number(v, "MiB", 1, most_mebibytes); }},
    Option{"refresh", "--refresh", "", flag, inspection, "Inspect again, ignoring the cache",
           [](S s, V v) { s.refresh = boolean(v); }},
    Option{"hash", "--hash", "NAME", single, inspection, "auto, md5, sha256 or xxh3",
           [](S s, V v) { s.hash = one_of(v, {"auto", "md5", "sha256", "xxh3"}); }},
    Option{"timeout", "--timeout", "SECONDS", single, inspection, "Each inspection's deadline",
           [](S s, V v) { s.timeout = seconds(v, 0.001); }},
    Option{"memory_limit", "--memory-limit", "MIB", single, inspection,
           "Resident memory allowed to each inspecting process",
           [](S s, V v) { s.memory_limit_mib = whole_number(v, "MiB", 16, most_mebibytes); }},
    Option{"experiment_budget", "--experiment-budget", "SECONDS", single, inspection,
           "Time for experiments after a failure; 0 turns them off",
           [](S s, V v) { s.experiment_budget = seconds(v, 0); }},
    Option{"fix_budget", "--fix-budget", "SECONDS", single, client,
           "Time to search for the launch that starts; 0 turns that off",
           [](S s, V v) { s.fix_budget = seconds(v, 0); }},
    Option{"hub_patience", "--hub-patience", "SECONDS", single, client,
           "Time to wait for a hub that is busy or down; 0 tries once",
           [](S s, V v) { s.hub_patience = seconds(v, 0); }},
    Option{"jobs", "--jobs", "N", single, inspection, "Inspections that run at once",
           [](S s, V v) { s.jobs = whole_number(v, "jobs", 1, 1024); }},
    Option{"ptrace", "--ptrace", "BOOL", single, inspection, "Take stacks with ptrace",
           [](S s, V v) { s.ptrace = boolean(v); }},
    Option{"env", "--env", "NAME=VALUE", list, inspection, "A variable for workers", set_variable},
    Option{"server", "--server", "ADDRESS", single, client,
           "Ask a daemon: unix:PATH or http://HOST:PORT", set_server},
    Option{"token_file", "--token-file", "FILE", single, client, "Holds the daemon's bearer token",
           [](S s, V v) { s.token_file = resolve_path(v); }},
    Option{"json", "--json", "", flag, client, "Print one JSON object",
           [](S s, V v) { s.json = boolean(v); }},
    Option{"trace", "--trace", "FILE", single, client, "Write a Chrome trace of this process",
           [](S s, V v) { s.trace = resolve_path(v); }},
    Option{"socket", "--socket", "PATH", single, Scope::daemon, "The daemon's Unix socket",
           [](S s, V v) { s.socket = resolve_path(v); }},
    Option{"socket_mode", "--socket-mode", "OCTAL", single, Scope::daemon,
           "The socket's permissions", set_socket_mode},
    Option{"listen", "--listen", "HOST:PORT", single, Scope::daemon, "The daemon's TCP address",
           set_listen},
    Option{"allowed_hosts", "--allowed-host", "NAME", list, Scope::daemon,
           "A name that the Host header may carry",
           [](S s, V v) { s.allowed_hosts.push_back(lower_case(name(v))); }},
    Option{"require_architectures", "--require-architecture", "NAME", list, Scope::daemon,
           "Not ready unless NAME[@PLUGIN][+CAPABILITY]... is supported", add_requirement},
    Option{"require_models", "--require-model", "PATH", list, Scope::daemon,
           "Not ready unless this model starts", add_required_model},
    Option{"keep_warm", "--keep-warm", "", flag, Scope::daemon,
           "Keep engines imported, and rehearse clients' models",
           [](S s, V v) { s.keep_warm = boolean(v); }},
};

}  // namespace

Allowances parse_allowances(const std::string& text, const std::string& origin) {
  const Strings names(allowance_names.begin(), allowance_names.end());
  Allowances allowances;
  for (const std::string& word : split(replace_all(text, "_", "-"), ", \t")) {
    const auto found = std::ranges::find(names, one_of({.text = word, .origin = origin}, names));
    allowances.insert(static_cast<Allowance>(found - names.begin()));
  }
  return allowances;
}

std::span<const Option> options() { return table; }

const Option* find_option(std::string_view key) {
  const auto* found = std::ranges::find(table, key, &Option::key);
  return found == table.end() ? nullptr : found;
}

std::string resolve_path(const RawValue& value) {
  std::string path = value.text;
  if (path.empty()) refuse(value, "a path");
  if (path.starts_with('~')) {
    const std::size_t end = std::min(path.find('/'), path.size());
    std::string home = value.home;
    if (end > 1) {
      const passwd* account = getpwnam(path.substr(1, end - 1).c_str());
      home = account != nullptr ? account->pw_dir : "";
    }
    if (home.empty()) {
      throw UsageError(fmt::format("{}: '{}' has no known home folder; write the path in full",
                                   value.origin, path.substr(0, end)));
    }
    path.replace(0, end, home);
  }
  return absolute_path(path, value.base_folder);
}

}  // namespace archreg
