#include <nlohmann/json.hpp>

#include "registry/catalog/answer_json.hpp"

namespace archreg {
namespace {

Json memory_json(MemoryNeed memory) {
  if (memory.cache_bytes() > 0) memory.kv_bytes = memory.cache_bytes();
  Json json = Json::object();
  for (const auto& [name, figure] : memory_figures) {
    if (const auto& told = memory.*figure) json[name] = *told;
  }
  return json;
}

}  // namespace

Json rehearsal_json(const Rehearsal& rehearsal) {
  Json stages;
  Json reasons = Json::object();
  for (const Stage stage : all_stages) {
    const std::string name(name_of(stage));
    stages[name] = name_of(rehearsal[stage].state);
    if (!rehearsal[stage].reason.empty()) reasons[name] = rehearsal[stage].reason;
  }
  Json json{{"stages", std::move(stages)},
            {"reasons", std::move(reasons)},
            {"memory", memory_json(rehearsal.memory)},
            {"confined", rehearsal.why_unconfined.empty()},
            {"warnings", Json::array()}};
  if (!rehearsal.why_unconfined.empty()) json["why_unconfined"] = rehearsal.why_unconfined;
  if (!rehearsal.gpu.name.empty()) json["device"] = rehearsal.gpu.name;
  if (!rehearsal.architecture.empty()) json["architecture"] = rehearsal.architecture;
  if (rehearsal.all_parameters > 0) {
    json["parameters"] = {{"loaded", rehearsal.loaded_parameters},
                          {"total", rehearsal.all_parameters}};
  }
  for (const Diagnosis& warning : rehearsal.warnings) {
    json["warnings"].push_back(diagnosis_json(&warning));
  }
  return json;
}

}  // namespace archreg
