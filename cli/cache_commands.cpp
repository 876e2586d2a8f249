#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/text/answer_text.hpp"
#include "registry/catalog/answer_json.hpp"
#include "support/error.hpp"

namespace archreg::commands {
namespace {

int report_removal(const Invocation& call, std::size_t removed) {
  call.print({{"schema", json_schema}, {"removed", removed}}, [&](Terminal& out, const Json&) {
    out.line(
        {fmt::format("Removed {} from {}.", counted(removed, "file"), call.settings.cache_dir)});
  });
  return 0;
}

// Elsewhere this is only a warning, but for `cache warm` storing is the whole job.
void insist_on_storing(const Catalog& catalog) {
  for (const PluginState& state : catalog.plugins()) {
    if (!state.cache.warning.empty())
      throw Error("the cache could not be warmed: " + state.cache.warning);
  }
}

}  // namespace

int cache_warm(const Invocation& call) {
  const auto registry = call.open_registry();
  const Catalog catalog = call.scan(*registry, registry->checked_plugins());
  insist_on_storing(catalog);
  Invocation adding = call;
  adding.settings.refresh = false;  // Or this would replace what was just stored.
  for (const PluginState& state : catalog.plugins()) {
    Requests indirect;
    for (std::string& name : split(state.inspection->unlisted.usual_names.text, " "))
      indirect.emplace_back(Describe{std::move(name)});
    if (!indirect.empty())
      insist_on_storing(adding.scan(*adding.open_registry(), {state.plugin}, indirect));
  }
  call.print(plugins_json(catalog, ""), [](Terminal& out, const Json& document) {
    print_plugins(out, document);
    print_failures(out, document, Detail::conclusions);
  });
  return 0;
}

int cache_stats(const Invocation& call) {
  call.print(cache_statistics(*call.open_registry()), [](Terminal& out, const Json& stats) {
    out.table(
        {{"folder", member_text(stats, "folder")},
         {"entries", member_text(stats, "entries")},
         {"size", fmt::format("{:.2f} MiB of {} MiB", stats["bytes"].get<double>() / (1 << 20),
                              member_text(stats, "limit_mib"))},
         {"hash", member_text(stats, "algorithm")}});
  });
  return 0;
}

Json cache_statistics(const Registry& registry) {
  std::size_t entries = 0;
  std::uint64_t bytes = 0;
  for (const Store::File& file : registry.cache().store().files()) {
    entries += file.is_draft ? 0 : 1;
    bytes += file.bytes;
  }
  return {{"schema", json_schema},
          {"folder", registry.settings().cache_dir},
          {"entries", entries},
          {"bytes", bytes},
          {"limit_mib", registry.settings().cache_limit_mib},
          {"algorithm", registry.cache().hasher().algorithm()}};
}

int cache_explain(const Invocation& call) {
  const auto registry = call.open_registry();
  InputReader reader(registry->cache().hasher());
  Json plugins = Json::array();
  for (const Plugin& plugin : registry->checked_plugins()) {
    const Strings reasons = registry->cache().explain(plugin, reader);
    plugins.push_back(
        {{"id", plugin.id}, {"path", plugin.path}, {"hit", reasons.empty()}, {"reasons", reasons}});
  }
  call.print({{"schema", json_schema}, {"plugins", plugins}}, [&](Terminal& out, const Json& all) {
    if (plugins.empty()) print_plugins(out, all);
    for (const Json& plugin : plugins) {
      out.line({{member_text(plugin, "id"), Tone::strong},
                ": ",
                plugin["hit"] == true ? Span("hit", Tone::good) : Span("miss", Tone::doubtful)});
      for (const Json& reason : plugin["reasons"]) out.line({"  ", plain_text(reason)});
    }
  });
  return 0;
}

int cache_prune(const Invocation& call) {
  return report_removal(call, call.open_registry()->cache().prune());
}

int cache_clear(const Invocation& call) {
  return report_removal(call, call.open_registry()->cache().store().remove_if(
                                  [](const Store::File&) { return true; }));
}

}  // namespace archreg::commands
