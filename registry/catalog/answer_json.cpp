#include "registry/catalog/answer_json.hpp"

#include "diagnosis/protocol/value_json.hpp"
#include "registry/catalog/failures.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;

Json json_of(const std::optional<Diagnosis>& diagnosis) {
  return diagnosis_json(diagnosis ? &*diagnosis : nullptr);
}

Json cache_json(const CacheUse& cache) {
  Json json{{"hit", cache.hit}, {"algorithm", cache.algorithm}, {"key", cache.key}};
  if (!cache.warning.empty()) json["warning"] = cache.warning;
  return json;
}

Json result_json(const Result& result) {
  const PluginState& state = *result.source;
  Json json{{"plugin", state.plugin.id},
            {"path", state.plugin.path},
            {"version", text_or_null(state.inspection->version)},
            {"status", name_of(result.status)},
            {"capabilities", Json::object()}};
  if (!result.asked_as.empty()) json["architecture"] = result.asked_as;
  if (const Architecture* architecture = result.architecture) {
    json["capabilities"] = architecture->description.capabilities;
    if (const Strings& names = architecture->description.unconverted; !names.empty()) {
      json["unconverted_capabilities"] = names;
    }
    if (architecture->capabilities_if_fixed) {
      json["capabilities_if_fixed"] = *architecture->capabilities_if_fixed;
    }
    const Serving& serving = architecture->description.serving;
    if (!serving.implementation.empty()) json["implementation"] = serving.implementation;
    if (!serving.via.empty())
      json.update({{"resolved_as", serving.resolved_as}, {"via", serving.via}});
  }
  json["cache"] = cache_json(result.cache.value_or(state.cache));
  json["diagnosis"] = json_of(result.diagnosis);
  return json;
}

Status status_of(const Inspection& inspection) {
  if (inspection.outcome == Outcome::described) return Status::supported;
  return inspection.outcome == Outcome::broken ? Status::failed : Status::unsupported;
}

Json plugin_json(const PluginState& state) {
  const Inspection& inspection = *state.inspection;
  return {{"id", state.plugin.id},
          {"kind", state.plugin.kind},
          {"path", state.plugin.path},
          {"version", text_or_null(inspection.version)},
          {"status", plugin_status(state)},
          {"architecture_count", inspection.listed_count()},
          {"formats", inspection.formats},
          {"cache", cache_json(state.cache)},
          {"diagnosis", json_of(inspection.diagnosis ? inspection.diagnosis : inspection.doubt)}};
}

Json answers_json(const Catalog& catalog, const std::string& plugin_id) {
  Json answers = Json::array();
  for (const std::string& name : catalog.names(plugin_id)) {
    answers.push_back(answer_json(
        catalog.answer({.architecture = name, .plugin = plugin_id, .is_for_list = true})));
  }
  return answers;
}

}  // namespace

std::string_view plugin_status(const PluginState& state) {
  if (state.is_pending) return "pending";
  if (state.inspection->outcome == Outcome::not_a_plugin) return "skipped";
  return name_of(status_of(*state.inspection));
}

Json answer_json(const Answer& answer) {
  Json results = Json::array();
  for (const Result& result : answer.results) results.push_back(result_json(result));
  return {{"schema", json_schema},
          {"architecture", text_or_null(answer.architecture)},
          {"status", name_of(answer.status)},
          {"suggestions", answer.suggestions},
          {"diagnosis", json_of(answer.diagnosis)},
          {"results", std::move(results)},
          {"plugins_asked", answer.plugins_asked}};
}

Json plugins_json(const Catalog& catalog, const std::string& plugin_id) {
  Json plugins = Json::array();
  for (const PluginState& state : catalog.plugins()) {
    if (plugin_id.empty() || state.plugin.id == plugin_id) plugins.push_back(plugin_json(state));
  }
  Json failures = Json::array();
  for (const FailureGroup& group : group_failures(catalog, plugin_id)) {
    Json& failure = failures.emplace_back(diagnosis_json(group.example));
    failure["plugins"] = group.plugins;
    failure["architectures"] = group.architectures;
  }
  return {
      {"schema", json_schema}, {"plugins", std::move(plugins)}, {"failures", std::move(failures)}};
}

Json list_json(const Catalog& catalog, const std::string& plugin_id) {
  Json list{{"schema", json_schema}, {"architectures", answers_json(catalog, plugin_id)}};
  list.update(plugins_json(catalog, plugin_id));
  return list;
}

Json inspection_json(const PluginState& state) {
  Json json{{"schema", json_schema}, {"plugin", state.plugin.id}};
  json.update(plugin_json(state));
  json.erase("id");
  json["status"] = name_of(status_of(*state.inspection));
  json["architectures"] = answers_json(Catalog({state}), "");
  return json;
}

}  // namespace archreg
