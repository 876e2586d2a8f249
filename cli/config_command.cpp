#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "registry/discovery.hpp"
#include "support/secrets.hpp"

namespace archreg::commands {
namespace {

Strings sources_text(const std::vector<NamedSource>& sources) {
  Strings texts;
  for (const NamedSource& source : sources) {
    if (!source.version.empty()) {
      texts.push_back(source.release().text());
    } else {
      texts.push_back(source.kind.empty() ? source.path : source.kind + "=" + source.path);
    }
  }
  return texts;
}

Json settings_json(const Settings& settings) {
  Strings variables;
  const Secrets secrets{Environment()};
  for (const auto& [name, value] : settings.env) {
    variables.push_back(name + "=" +
                        (Secrets::is_secret_name(name) ? "[masked]" : secrets.masked(value)));
  }
  Strings requirements;
  for (const Requirement& each : settings.require_architectures) {
    std::string text =
        each.plugin.empty() ? each.architecture : each.architecture + "@" + each.plugin;
    for (const std::string& capability : each.capabilities) text += "+" + capability;
    requirements.push_back(text);
  }
  Strings models;
  for (const RequiredModel& each : settings.require_models) {
    Secrets own = secrets;
    own.learn_arguments(each.arguments);
    models.push_back(
        each.path + (each.arguments.empty() ? "" : " -- " + own.masked(join(each.arguments, " "))));
  }
  return {
      {"plugin_dirs", settings.plugin_dirs},
      {"plugin_files", sources_text(settings.plugin_files)},
      {"engines", sources_text(settings.engines)},
      {"adapter_dirs", settings.adapter_dirs},
      {"plugin", settings.plugin},
      {"allow", names_of(settings.allow)},
      {"cache_dir", settings.cache_dir},
      {"cache_limit", settings.cache_limit_mib},
      {"refresh", settings.refresh},
      {"hash", settings.hash},
      {"timeout", settings.timeout},
      {"memory_limit", settings.memory_limit_mib},
      {"experiment_budget", settings.experiment_seconds(native_runtime().most_experiment_seconds)},
      {"fix_budget", settings.fix_seconds()},
      {"hub_patience", settings.hub_patience},
      {"jobs", settings.usable_jobs()},
      {"ptrace", settings.ptrace},
      {"env", variables},
      {"server", secrets.masked(settings.server)},
      {"token_file", settings.token_file},
      {"json", settings.json},
      {"trace", settings.trace},
      {"socket", settings.socket},
      {"socket_mode", fmt::format("{:04o}", settings.socket_mode)},
      {"listen", settings.listen},
      {"allowed_hosts", settings.allowed_hosts},
      {"require_architectures", requirements},
      {"require_models", models},
      {"keep_warm", settings.keep_warm}};
}

}  // namespace

int config(const Invocation& call) {
  // A daemon may have adapters that its clients lack.
  if (call.settings.server.empty())
    check_engine_kinds(call.settings, Installation::of_this_program());
  const Json document{{"schema", json_schema},
                      {"file", call.settings.config_file},
                      {"settings", settings_json(call.settings)},
                      {"origins", call.settings.origins}};
  call.print(document, [](Terminal& out, const Json& all) {
    std::vector<Line> rows;
    for (const auto& [key, value] : all["settings"].items()) {
      rows.push_back({key, plain_text(value), {member_text(all["origins"], key), Tone::faint}});
    }
    out.table(rows);
  });
  return 0;
}

}  // namespace archreg::commands
