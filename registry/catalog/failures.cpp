#include "registry/catalog/failures.hpp"

#include <tuple>

namespace archreg {

std::vector<FailureGroup> group_failures(const Catalog& catalog, const std::string& plugin_id) {
  std::map<std::tuple<bool, std::string_view, std::string>, FailureGroup> groups;
  const auto group_of = [&](const Diagnosis& diagnosis, const std::string& id) -> FailureGroup& {
    // With no culprit there is no reason to think that two plugins' failures are one.
    FailureGroup& group = groups[{diagnosis.is_warning, name_of(diagnosis.cause),
                                  diagnosis.culprit.empty() ? id : diagnosis.culprit}];
    if (group.example == nullptr) group.example = &diagnosis;
    if (group.plugins.empty() || group.plugins.back() != id) group.plugins.push_back(id);
    return group;
  };
  for (const PluginState& state : catalog.plugins()) {
    const Inspection& inspection = *state.inspection;
    const std::string& id = state.plugin.id;
    const bool is_left_out = !plugin_id.empty() && id != plugin_id;
    if (is_left_out || inspection.outcome == Inspection::Outcome::not_a_plugin) continue;
    FailureGroup* whole = inspection.diagnosis ? &group_of(*inspection.diagnosis, id) : nullptr;
    if (inspection.doubt) group_of(*inspection.doubt, id);
    for (const auto& [name, architecture] : inspection.architectures) {
      if (!architecture.is_listed) continue;
      FailureGroup* group = architecture.failure ? &group_of(*architecture.failure, id) : whole;
      if (group != nullptr) group->architectures.push_back(name);
    }
  }
  std::vector<FailureGroup> sorted;
  for (auto& [key, group] : groups) {
    std::ranges::sort(group.architectures);
    const auto repeats = std::ranges::unique(group.architectures);
    group.architectures.erase(repeats.begin(), repeats.end());
    sorted.push_back(std::move(group));
  }
  return sorted;
}

}  // namespace archreg
