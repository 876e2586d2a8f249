#include "cli/engine_choice.hpp"

#include <fmt/format.h>

#include "engines/engine_store.hpp"
#include "registry/discovery.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

using Engines = std::vector<NamedSource>;

Engines engine_on_path(const Invocation& call, const Manifest& adapter) {
  for (const std::string& name : adapter.programs) {
    if (const auto program = call.environment.find_program(name))
      return {
          {.kind = lower_case(adapter.kind), .path = absolute_path(*program), .origin = "PATH"}};
  }
  return {};
}

// Nothing if the engine does not load: its rehearsal will then tell why.
std::optional<std::string> version_of_engine(const Invocation& call, const NamedSource& engine) {
  if (!engine.version.empty()) return engine.version;
  const Invocation own = with_engines(call, {engine});
  const auto registry = own.open_registry();
  // To ask for no name would be to ask for all of them, so this asks for one that no engine has.
  const Catalog catalog = own.scan(*registry, registry->checked_plugins(), {Describe{"None"}});
  const Inspection& inspection = *catalog.plugins().at(0).inspection;
  if (inspection.outcome != Inspection::Outcome::described) return std::nullopt;
  return inspection.version;
}

// An engine may tell more than its version, as in "b9222, ggml 0.9.4".
bool tells_version(const std::string& told, const std::string& wanted) {
  return std::ranges::any_of(split(told, " ,()"), [&](const std::string& word) {
    const auto release = parse_engine_release("engine@" + word);
    return release && asks_for_version(wanted, release->version);
  });
}

}  // namespace

Invocation with_engines(Invocation call, const std::vector<NamedSource>& engines) {
  call.settings.engines = engines;
  call.settings.origins.emplace("engines", "the launch");
  call.settings.plugin_dirs.clear();
  call.settings.plugin_files.clear();
  return call;
}

EngineChoice choose_engine_for(const Invocation& call, const Manifest& adapter,
                               const LaunchVersion& wanted) {
  const EngineStore store(call.settings);
  const EngineRelease& release = wanted.release;
  Engines named = call.settings.engines;
  std::erase_if(named, [&](const NamedSource& each) { return !names_engine_of(each, adapter); });
  const Engines usual = named.empty() ? engine_on_path(call, adapter) : named;
  Engines stored;
  for (const InstalledEngine& each : store.list()) {
    if (each.release.name == release.name)
      stored = {{.kind = release.name, .origin = "the launch", .version = each.release.version}};
  }
  EngineChoice choice{{}, wanted.why_unknown, wanted.remedy};
  if (!release.version.empty()) {
    const auto is_that_version = [&](const NamedSource& engine) {
      const auto told = version_of_engine(call, engine);
      return !told || tells_version(*told, release.version);
    };
    if (const auto own = std::ranges::find_if(named, is_that_version); own != named.end())
      return {{*own}};
    if (store.find(release))
      return {{{.kind = release.name, .origin = "the launch", .version = release.version}}};
    if (named.empty() && !usual.empty() && is_that_version(usual[0])) return {usual};
    choice.doubt = fmt::format("the launch is for {} {}, which is not installed", adapter.kind,
                               release.version);
    choice.remedy = fmt::format("Install it with '{}'.", store.install_command(release));
  } else if (wanted.why_unknown.empty() ? !usual.empty()
                                        : wanted.is_users_image && !named.empty()) {
    return {usual};
  } else if (wanted.why_unknown.empty()) {
    choice.doubt =
        fmt::format("the launch takes the host's {}, and there is none here", adapter.kind);
    choice.remedy =
        fmt::format("Name it with --engine {0}=PATH, or with --engine {0}@VERSION after '{1}'.",
                    release.name, store.install_command({release.name, "VERSION"}));
  }
  const Engines& others = usual.empty() ? stored : usual;
  if (call.settings.allow.contains(Allowance::other_version)) {
    choice.engines = others;
  } else if (!others.empty()) {
    choice.remedy += " To ask the version that is here instead, give --allow other-version.";
  }
  return choice;
}

}  // namespace archreg
