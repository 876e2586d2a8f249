#include "registry/catalog/requirements.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

// Nothing if the plugin does not tell.
std::optional<bool> is_met(const Values& capabilities, const std::string& requirement) {
  const std::size_t equals = requirement.find('=');
  const auto found = capabilities.find(requirement.substr(0, equals));
  if (found == capabilities.end()) return std::nullopt;
  const std::string wanted = requirement.substr(equals + 1);
  const bool wants_value = equals != std::string::npos;
  return std::visit(
      [&]<typename T>(const T& value) -> std::optional<bool> {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::nullopt;
        } else if constexpr (std::is_same_v<T, Strings>) {
          return wants_value ? has(value, wanted) : !value.empty();
        } else {
          return wants_value ? fmt::format("{}", value) == wanted : value != T{};
        }
      },
      found->second);
}

}  // namespace

void apply_requirements(const Question& question, Result& result) {
  const Values& capabilities = result.architecture->description.capabilities;
  Strings lacking;
  Strings untold;
  for (const std::string& requirement : question.required_capabilities) {
    const auto met = is_met(capabilities, requirement);
    if (met != true) (met ? lacking : untold).push_back(requirement);
  }
  if (lacking.empty() && untold.empty()) return;

  const std::string& id = result.source->plugin.id;
  Diagnosis diagnosis{.cause = Cause::missing_capability,
                      .culprit = (lacking.empty() ? untold : lacking).front(),
                      .facts = {{"plugin", id}, {"lacking", lacking}, {"untold", untold}}};
  if (!lacking.empty()) {
    result.status = Status::unsupported;
    diagnosis.summary =
        fmt::format("{} loads {}, but without {}.", id, question.architecture, join(lacking, ", "));
    diagnosis.remedy = "Use an engine or a version that has it, or do without it.";
  } else {
    Strings told;
    for (const auto& [name, value] : capabilities) told.push_back(name);
    const Strings near = near_names(untold[0], told, 1);
    result.status = Status::undetermined;
    diagnosis.summary = fmt::format("{} loads {}, but does not tell whether it has {}.", id,
                                    question.architecture, join(untold, ", "));
    diagnosis.remedy = near.empty() ? "Ask an engine that tells it, or do not require it."
                                    : fmt::format("Did you mean {}?", near[0]);
  }
  result.diagnosis = std::move(diagnosis);
}

}  // namespace archreg
