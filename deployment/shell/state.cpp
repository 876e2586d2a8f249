#include "deployment/shell/state.hpp"

#include <fmt/format.h>

namespace archreg::shell {
namespace {

// A command that is put together bit by bit is still known by its start.
std::string common_words(const std::string& first, const std::string& second) {
  const auto [end, other_end] = std::ranges::mismatch(first, second);
  std::string common(first.begin(), end);
  if (end != first.end() && other_end != second.end()) common.resize(common.rfind(' ') + 1);
  return common;
}

Variable either_of(const Variable& first, const Variable& second, const std::string& mark) {
  Variable both{.is_exported = first.is_exported || second.is_exported,
                .is_assumed = first.is_assumed || second.is_assumed};
  if (first.values == second.values) {
    both.values = first.values;
  } else if (first.values.size() == 1 && second.values.size() == 1) {
    const std::string common = common_words(first.values[0], second.values[0]);
    both.values = {common.ends_with(mark) ? common : common + mark};
  } else {
    both.values = {first.values.begin(), std::ranges::mismatch(first.values, second.values).in1};
    if (both.values.empty() || both.values.back() != mark) both.values.push_back(mark);
  }
  return both;
}

Strings differing_names(const State& first, const State& second) {
  Strings names;
  for (const auto& [name, variable] : first.all()) {
    const Variable* other = second.find(name);
    if (other == nullptr || *other != variable) names.push_back(name);
  }
  for (const auto& entry : second.all()) {
    if (first.find(entry.first) == nullptr) names.push_back(entry.first);
  }
  return names;
}

}  // namespace

const Variable* State::find(const std::string& name) const {
  const auto found = variables_->find(name);
  return found != variables_->end() ? &found->second : nullptr;
}

std::string State::text(const std::string& name) const {
  const Variable* variable = find(name);
  return variable != nullptr && !variable->values.empty() && variable->values[0] != no_element
             ? variable->values[0]
             : "";
}

std::string State::separators() const {
  const Variable* own = find("IFS");
  return own != nullptr && !own->values.empty() ? text("IFS") : " \t\n";
}

Variable& State::change(const std::string& name) {
  if (variables_.use_count() > 1) variables_ = std::make_shared<Map>(*variables_);
  return (*variables_)[name];
}

void State::set(const std::string& name, std::string value, bool is_assumed) {
  Variable& variable = change(name);
  variable = {.values = {std::move(value)},
              .is_exported = variable.is_exported || find(facts::exports_all) != nullptr,
              .is_assumed = is_assumed};
}

void State::restore(const std::string& name, const std::optional<Variable>& earlier) {
  change(name) = earlier.value_or(Variable{});
  if (!earlier) variables_->erase(name);
}

Path merged(Path first, Path second, Survey& survey, const FileLine& place) {
  if (!first || !second) return first ? std::move(first) : std::move(second);
  if (*first == *second) return first;
  if (second->detours < first->detours) std::swap(first, second);
  for (const std::string& name : differing_names(*first, *second)) {
    const Variable* other = second->find(name);
    if (first->detours < second->detours) {
      if (first->find(name) != nullptr) first->change(name).is_assumed = true;
    } else if (name == facts::doubt || name == facts::installed || name == facts::exports_all ||
               (name.starts_with(facts::written_file) && first->find(name) == nullptr)) {
      if (other != nullptr) first->change(name) = *other;
    } else {
      const std::string shown = name.starts_with(' ') ? "..." : "${" + name + "}";
      const std::string mark = survey.unknowns.add(
          {shown,
           fmt::format("{} depends on a test that only running the script can decide", shown),
           place});
      Variable& own = first->change(name);
      own = either_of(own, other != nullptr ? *other : Variable{}, mark);
    }
  }
  return first;
}

}  // namespace archreg::shell
