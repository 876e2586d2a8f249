#include "registry/catalog/catalog.hpp"

#include <fmt/format.h>

#include "registry/catalog/requirements.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;

Result result_from(const PluginState& state, const Question& question) {
  const Inspection& inspection = *state.inspection;
  const Architecture* found = inspection.find(question.request());
  Result result{.source = &state};
  if (found != nullptr && (found->is_listed || !question.is_for_list)) {
    const Architecture& architecture = *found;
    if (architecture.is_provided) {
      result.architecture = &architecture;
    } else if (architecture.failure && !inspection.doubt) {
      result.diagnosis = architecture.failure;
    }
  }
  if (result.architecture == nullptr && inspection.has_every_name) return result;
  if (result.architecture == nullptr && inspection.doubt) {
    return {.source = &state, .status = Status::undetermined, .diagnosis = inspection.doubt};
  }

  result.diagnosis = inspection.diagnosis;
  if (inspection.outcome == Outcome::broken) {
    result.status = result.architecture != nullptr ? Status::failed : Status::undetermined;
  } else if (inspection.outcome == Outcome::described && result.architecture != nullptr) {
    result.status = Status::supported;
    if (result.architecture->failure) {
      result.diagnosis = result.architecture->failure;
      result.status = result.diagnosis->status();
    } else {
      apply_requirements(question, result);
    }
  }
  return result;
}

}  // namespace

Diagnosis no_plugins() {
  return {
      .cause = Cause::no_plugins,
      .summary = "There is no plugin or engine to ask.",
      .remedy = "Name one with --engine KIND=PATH or --plugin-dir DIR, or put an engine on PATH."};
}

void refuse_plugin_id(const std::string& id, const Strings& known) {
  Strings shown = near_names(id, known, 5);
  if (shown.empty())
    shown.assign(known.begin(), known.begin() + std::min<long>(std::ssize(known), 10));
  throw UsageError(fmt::format("no engine or plugin has the id '{}'; {}",
                               id.substr(0, longest_name),
                               shown.empty() ? "there are none" : "try " + join(shown, ", ")));
}

void check_question(const Question& question) {
  constexpr std::size_t most_requirements = 64;
  if (!is_valid_name(question.architecture)) {
    throw UsageError(fmt::format(
        "an architecture's name is 1 to {} bytes, with no control characters", longest_name));
  }
  if (question.required_capabilities.size() > most_requirements ||
      !std::ranges::all_of(question.required_capabilities, is_valid_name)) {
    throw UsageError(fmt::format("up to {} capabilities of 1 to {} bytes can be required",
                                 most_requirements, longest_name));
  }
}

Catalog::Catalog(std::vector<PluginState> plugins) : plugins_(std::move(plugins)) {
  for (std::size_t index = 0; index < plugins_.size(); ++index) {
    const Inspection& inspection = *plugins_[index].inspection;
    by_id_[plugins_[index].plugin.id] = index;
    if (inspection.outcome == Outcome::not_a_plugin) continue;
    ++real_plugins_;
    for (const auto& [name, architecture] : inspection.architectures) {
      if (architecture.is_listed) providers_[name].push_back(index);
    }
    if (!inspection.has_every_name || plugins_[index].plugin.is_engine()) {
      always_asked_.push_back(index);
    }
  }
  for (const auto& [name, providers] : providers_) names_.push_back(name);
}

const PluginState& Catalog::plugin(const std::string& id) const {
  const auto found = by_id_.find(id);
  if (found != by_id_.end()) return plugins_[found->second];
  Strings known;
  for (const auto& [each, index] : by_id_) known.push_back(each);
  refuse_plugin_id(id, known);
}

Strings Catalog::names(const std::string& plugin_id) const {
  if (plugin_id.empty()) return names_;
  Strings provided;
  for (const auto& [name, architecture] : plugin(plugin_id).inspection->architectures) {
    if (architecture.is_listed) provided.push_back(name);
  }
  return provided;
}

std::vector<std::size_t> Catalog::plugins_to_ask(const Question& question) const {
  if (!question.plugin.empty()) {
    return {static_cast<std::size_t>(&plugin(question.plugin) - plugins_.data())};
  }
  const auto providers = providers_.find(question.architecture);
  if (providers == providers_.end() || question.by_type) return always_asked_;
  std::vector<std::size_t> indexes;
  std::ranges::set_union(providers->second, always_asked_, std::back_inserter(indexes));
  return indexes;
}

std::size_t Catalog::count_asked(const Question& question) const {
  const auto is_asked = [&](const PluginState& state) {
    return state.inspection->outcome != Outcome::not_a_plugin &&
           state.inspection->may_read(question.format);
  };
  if (!question.plugin.empty()) return is_asked(plugin(question.plugin)) ? 1 : 0;
  return question.format.empty() ? real_plugins_ : std::ranges::count_if(plugins_, is_asked);
}

Strings Catalog::suggestions_for(const Question& question) const {
  constexpr std::size_t most = 3;
  if (question.plugin.empty() && question.format.empty()) {
    return near_names(question.architecture, names_, most);
  }
  Strings candidates = names(question.plugin);
  std::erase_if(candidates, [&](const std::string& name) {
    return std::ranges::none_of(providers_.at(name), [&](std::size_t index) {
      return plugins_[index].inspection->may_read(question.format);
    });
  });
  return near_names(question.architecture, candidates, most);
}

Answer Catalog::answer(const Question& question) const {
  check_question(question);
  Answer answer{.architecture = question.architecture,
                .plugins_asked = count_asked(question),
                .request = question.request()};
  const PluginState* might_provide = nullptr;
  bool is_known_name = false;
  for (const std::size_t index : plugins_to_ask(question)) {
    const Inspection& inspection = *plugins_[index].inspection;
    if (!inspection.may_read(question.format)) continue;
    Result result = result_from(plugins_[index], question);
    if (question.is_for_list && result.architecture == nullptr &&
        inspection.outcome == Outcome::described &&
        result.source->plugin.runtime().describes_on_request) {
      continue;
    }
    if ((!question.is_for_list || result.source->is_partial) &&
        inspection.needs_asking(answer.request)) {
      answer.waiting_for = result.source;
      continue;
    }
    is_known_name = is_known_name || result.architecture != nullptr;
    if (!result.source->is_pending || result.source->is_partial) {
      answer.status = std::min(answer.status, result.status);
      answer.results.push_back(std::move(result));
    } else if (result.status != Status::unsupported) {
      (result.status == Status::failed ? answer.waiting_for : might_provide) = result.source;
    }
  }
  if (answer.status == Status::supported) {
    // A plugin that is not known to provide the name has no bearing on it once another does.
    std::erase_if(answer.results, [](const Result& result) {
      return result.architecture == nullptr && !result.source->plugin.is_engine();
    });
  } else if (answer.waiting_for == nullptr) {
    answer.waiting_for = might_provide;
  }
  std::ranges::stable_sort(answer.results, {}, &Result::status);
  for (const Result& result : answer.results) {
    if (result.status == answer.status && !answer.diagnosis) answer.diagnosis = result.diagnosis;
  }
  if (answer.plugins_asked == 0) {
    answer.status = Status::undetermined;
    if (!answer.diagnosis) answer.diagnosis = no_plugins();
  }
  if (!is_known_name && !question.by_type) answer.suggestions = suggestions_for(question);
  return answer;
}

}  // namespace archreg
