#include "config/load.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "config/yaml_source.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// The XDG specification says to ignore a relative value.
std::string xdg_folder(const Environment& environment, const std::string& variable,
                       const std::string& under_home) {
  std::string folder = environment.get(variable);
  if (folder.starts_with('/')) return folder;
  const std::string home = home_folder(environment);
  return home.empty() ? "" : home + "/" + under_home;
}

std::string find_config_file(const std::string& from_flag, const Environment& environment) {
  const std::string named = from_flag.empty() ? environment.get("ARCHREG_CONFIG") : from_flag;
  if (!named.empty()) {
    return resolve_path({.text = named, .origin = "--config", .home = home_folder(environment)});
  }
  const std::string folder = xdg_folder(environment, "XDG_CONFIG_HOME", ".config");
  for (const std::string& base : {folder, std::string("/etc")}) {
    std::string path = base + "/archreg/config.yaml";
    if (!base.empty() && exists(path)) return path;
  }
  return {};
}

Layer from_variables(const Environment& environment) {
  Layer layer;
  for (const Option& option : options()) {
    const std::string variable = option.variable();
    const std::string text = environment.get(variable);
    if (text.empty()) continue;
    // A variable's value may itself hold colons and commas, as LD_LIBRARY_PATH does.
    const char* separators = option.key == "env" ? "\n" : ":,\n";
    RawSetting& setting = layer[std::string(option.key)] = {variable};
    for (auto& item : option.shape == Shape::list ? split(text, separators) : Strings{text}) {
      setting.values.push_back({.text = std::move(item), .origin = variable});
    }
  }
  return layer;
}

}  // namespace

std::string home_folder(const Environment& environment) {
  std::string home = environment.get("HOME");
  if (!home.empty()) return home;
  const passwd* account = getpwuid(geteuid());
  return account != nullptr ? account->pw_dir : "";
}

std::string default_socket(const Environment& environment) {
  const std::string runtime = environment.get("XDG_RUNTIME_DIR");
  if (runtime.starts_with('/')) return runtime + "/archreg.sock";
  if (geteuid() == 0) return "/run/archreg/archreg.sock";
  return fmt::format("/tmp/archreg-{}/archreg.sock", geteuid());
}

Settings load_settings(const Layer& flags, const std::string& config_file,
                       const Environment& environment) {
  Settings settings;
  settings.config_file = find_config_file(config_file, environment);
  Layer chosen = flags;
  chosen.merge(from_variables(environment));
  if (!settings.config_file.empty()) chosen.merge(read_settings_file(settings.config_file));

  const std::string home = home_folder(environment);
  for (auto& [key, setting] : chosen) {
    settings.origins[key] = setting.origin;
    for (RawValue& value : setting.values) {
      value.home = home;
      find_option(key)->apply(settings, value);
    }
  }
  if (settings.cache_dir.empty()) {
    const std::string folder = xdg_folder(environment, "XDG_CACHE_HOME", ".cache");
    if (!folder.empty()) settings.cache_dir = folder + "/archreg";
  }
  return settings;
}

}  // namespace archreg
