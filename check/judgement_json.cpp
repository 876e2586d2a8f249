#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "registry/catalog/answer_json.hpp"

namespace archreg {
namespace {

Json rehearsal_json(const Rehearsal& rehearsal, const Verdict& verdict) {
  Json stages;
  Json reasons = Json::object();
  for (const Stage stage : all_stages) {
    if (!rehearsal.has(stage)) continue;
    const std::string name(name_of(stage));
    stages[name] = name_of(rehearsal[stage].state);
    if (!rehearsal[stage].reason.empty()) reasons[name] = rehearsal[stage].reason;
  }
  Json json{{"stages", std::move(stages)},
            {"reasons", std::move(reasons)},
            {"memory", memory_json(rehearsal)},
            {"confined", rehearsal.why_unconfined.empty()},
            {"warnings", Json::array()}};
  if (!rehearsal.why_unconfined.empty()) json["why_unconfined"] = rehearsal.why_unconfined;
  if (!rehearsal.gpu.name.empty()) json["device"] = rehearsal.gpu.name;
  if (!rehearsal.architecture.empty()) json["architecture"] = rehearsal.architecture;
  if (const FirstRequests& serving = rehearsal.serving; !serving.serves.empty()) {
    json["serving"] = {{"serves", serving.serves},
                       {"template", text_or_null(serving.template_source)},
                       {"remarks", serving.remarks}};
  }
  if (rehearsal.all_parameters > 0) {
    json["parameters"] = {{"loaded", rehearsal.loaded_parameters},
                          {"total", rehearsal.all_parameters}};
  }
  for (const Diagnosis& warning : verdict.warnings) {
    json["warnings"].push_back(diagnosis_json(&warning));
  }
  return json;
}

void add_verdict(const Verdict& verdict, Json& json) {
  if (verdict.is_about_name) {
    json["depth"] = "architecture";
  } else {
    json["verdict"] = name_of(verdict.kind);
  }
  if (!verdict.is_about_name || !verdict.allowed.empty())
    json["allowed"] = names_of(verdict.allowed);
}

void add_values_json(const std::optional<ValueReport>& values, Json& json) {
  if (!values) return;
  Json faults = Json::array();
  for (const Diagnosis& fault : values->faults) faults.push_back(diagnosis_json(&fault));
  json["depth"] = "values";
  json["values"] = {{"complete", !values->limit},
                    {"files", values->files},
                    {"tensors", values->tensors},
                    {"bytes", values->bytes},
                    {"faults", std::move(faults)}};
}

}  // namespace

Json memory_json(const Rehearsal& rehearsal) {
  MemoryNeed memory = rehearsal.memory;
  if (!rehearsal.has(Stage::memory) && memory.cache_bytes() > 0)
    memory.kv_bytes = memory.cache_bytes();
  Json json = Json::object();
  for (const auto& [name, figure] : memory_figures) {
    if (const auto& told = memory.*figure) json[name] = *told;
  }
  if (memory.kv_available_bytes) json["kv_available_bytes"] = *memory.kv_available_bytes;
  return json;
}

Json model_json(const Model& model) {
  Json json{{"path", text_or_null(model.path)},
            {"format", text_or_null(model.format)},
            {"architectures", model.architectures},
            {"model_type", text_or_null(model.model_type)},
            {"notes", model.notes}};
  if (!model.commit.empty()) json["commit"] = model.commit;
  if (model.size_bytes != 0) json["size_bytes"] = model.size_bytes;
  return json;
}

Json name_answer_json(const Model& model, const Answer& names) {
  Json json = answer_json(names);
  json["model"] = model_json(model);
  add_verdict({.is_about_name = true}, json);
  return json;
}

Json judgement_json(const Model& model, const Judgement& judgement) {
  Answer answer = judgement.names;
  answer.status = judgement.verdict.status;
  answer.diagnosis = judgement.verdict.diagnosis;
  for (const Judgement::OnEngine& each : judgement.engines) {
    Result& result = answer.results.emplace_back(each.name);
    result.status = each.verdict.status;
    result.diagnosis = each.verdict.diagnosis;
    if (each.name.status == Status::supported) answer.suggestions.clear();
  }
  if (!answer.results.empty() && !answer.results[0].asked_as.empty())
    answer.architecture = answer.results[0].asked_as;

  Json json = answer_json(answer);
  json["model"] = model_json(model);
  add_verdict(judgement.verdict, json);
  add_values_json(judgement.values, json);
  auto result = json["results"].begin();
  for (const Judgement::OnEngine& each : judgement.engines) {
    if (each.rehearsal) (*result)["rehearsal"] = rehearsal_json(*each.rehearsal, each.verdict);
    add_verdict(each.verdict, *result);
    if (each.fix) {
      Json& diagnosis = (*result)["diagnosis"];
      const bool has_decided = &each == judgement.engines.data();
      add_fix_json(*each.fix, diagnosis);
      if (has_decided) json["diagnosis"] = diagnosis;
    }
    add_values_json(each.values, *result++);
  }
  return json;
}

}  // namespace archreg
