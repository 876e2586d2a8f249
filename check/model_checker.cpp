#include "check/model_checker.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "check/names.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

// A native plugin is handed only the models that it claims. An engine judges that for itself.
bool is_worth_rehearsing(const Result& result, const Model& model) {
  const PluginState& state = *result.source;
  return state.inspection->can_rehearse && state.inspection->may_read(model.format) &&
         (state.plugin.is_engine() || result.status == Status::supported);
}

}  // namespace

ModelChecker::ModelChecker(Registry& registry, std::vector<Plugin> plugins, Question question,
                           RehearsalTerms terms, Registry::RehearsalMeans means)
    : registry_(registry),
      plugins_(std::move(plugins)),
      question_(std::move(question)),
      terms_(std::move(terms)),
      means_(std::move(means)) {}

std::vector<Json> ModelChecker::check(std::vector<Candidate> candidates) {
  grounds_.clear();
  std::vector<Case> cases;
  for (Candidate& candidate : candidates) {
    Case& each = cases.emplace_back(Case{std::move(candidate.model)});
    if (!candidate.skeleton) continue;
    each.model.problem.reset();  // It stays among the flaws.
    each.plan.emplace(std::move(*candidate.skeleton), terms_, registry_.cache().hasher(),
                      registry_.inspector().worker_environment());
  }
  for (const Plugin& plugin : plugins_) {
    std::vector<Case*> readable;
    for (Case& each : cases) {
      if (each.plan && has(plugin.declared_formats(), each.model.format)) readable.push_back(&each);
    }
    if (plugin.runtime().describes_on_request) rehearse(plugin, readable);
  }
  std::vector<Json> verdicts;
  verdicts.reserve(cases.size());
  for (Case& each : cases) verdicts.push_back(verdict_on(each));
  scratch_.reset();
  registry_.tidy_up();
  return verdicts;
}

const Rehearse& ModelChecker::request_for(Case& each) {
  if (each.request) return *each.request;
  if (!scratch_) scratch_.emplace(registry_.inspector().worker_environment());
  const std::string writable = scratch_->path() + "/work";
  if (mkdir(writable.c_str(), 0700) != 0 && errno != EEXIST) {
    throw ScratchError("cannot create " + writable + ": " + error_text(errno));
  }
  const std::string folder = fmt::format("{}/{}", scratch_->path(), ++skeletons_written_);
  return each.request.emplace(each.plan.value().write_to(folder, writable));
}

void ModelChecker::rehearse(const Plugin& plugin, const std::vector<Case*>& cases) {
  std::vector<Registry::RehearsalOrder> orders;
  orders.reserve(cases.size());
  for (Case* each : cases) {
    orders.push_back({each->plan.value().key(), requests_for(each->model),
                      [this, each] { return request_for(*each); }});
  }
  std::vector<PluginState> states;
  try {
    for (Registry::CachedInspection& result : registry_.rehearse(plugin, orders, means_)) {
      states.push_back(result.state(plugin));
      grounds_.push_back(std::move(result.entry));
    }
  } catch (const ScratchError& error) {
    // A container with a read-only root still gets the answer about the architecture.
    for (Case* each : cases) each->rehearsals[plugin.id] = Rehearsal::unjudged(error.what());
    return;
  }
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Inspection& inspection = *states[index].inspection;
    Case& each = *cases[index];
    if (const auto found = inspection.rehearsals.find(orders[index].key);
        found != inspection.rehearsals.end()) {
      each.rehearsals[plugin.id] = found->second;
    }
    if (!states[index].cache.warning.empty()) cache_warning_ = states[index].cache.warning;
    if (inspection.outcome == Inspection::Outcome::described) {
      each.states[plugin.id] = states[index];
    } else if (inspection.diagnosis) {
      // An ordinary inspection will tell whether the engine is broken, or only the rehearsal.
      Rehearsal& rehearsal = each.rehearsals[plugin.id] = Rehearsal::unjudged(
          "the engine did not start for the rehearsal: " + inspection.diagnosis->summary);
      // Being killed is no limit of the method, and must not pass for one.
      if (row_of(inspection.diagnosis->cause).caching == Caching::accident)
        rehearsal.breakage = inspection.diagnosis;
    }
  }
}

// What a rehearsing process did not answer, or failed over, is asked of an ordinary one.
Catalog ModelChecker::catalog_for(Case& each, const Requests& requests) {
  std::erase_if(each.states, [&](const auto& entry) {
    const Inspection& inspection = *entry.second.inspection;
    return std::ranges::any_of(requests, [&](const Request& request) {
      const Architecture* known = inspection.find(request);
      return inspection.needs_asking(request) || (known != nullptr && known->has_failed());
    });
  });
  std::vector<Plugin> others;
  std::ranges::copy_if(plugins_, std::back_inserter(others),
                       [&](const Plugin& plugin) { return !each.states.contains(plugin.id); });
  const Catalog scanned =
      registry_.scan(others, requests, each.model.format, means_.on_progress, means_.stop);
  std::vector<PluginState> states;
  for (const Plugin& plugin : plugins_) {
    const auto own = each.states.find(plugin.id);
    states.push_back(own != each.states.end() ? own->second : scanned.plugin(plugin.id));
    if (!states.back().cache.warning.empty()) cache_warning_ = states.back().cache.warning;
  }
  return Catalog(std::move(states));
}

Json ModelChecker::verdict_on(Case& each) {
  const Model& model = each.model;
  if (model.problem) return verdict_json(model, judge_problem(model));
  for (Requests requests = requests_for(model);;) {
    const Catalog catalog = catalog_for(each, requests);
    Answer answer = judge_model(model, question_, catalog);
    if (answer.waiting_for != nullptr) {
      if (has(requests, answer.request)) {
        throw Error(answer.waiting_for->plugin.id + " gave no answer for " + answer.architecture);
      }
      requests.push_back(answer.request);
      continue;
    }
    for (Result& result : answer.results) {
      const Plugin& plugin = result.source->plugin;
      if (result.source->inspection->outcome != Inspection::Outcome::described) {
        each.rehearsals.erase(plugin.id);
      } else if (each.plan && is_worth_rehearsing(result, model)) {
        rehearse(plugin, {&each});
        if (each.states.contains(plugin.id)) result.cache = each.states[plugin.id].cache;
      }
    }
    const auto fatal = std::ranges::find_if(model.flaws, &Flaw::is_fatal);
    if (fatal != model.flaws.end() && each.rehearsals.empty()) {
      each.model.problem = fatal->diagnosis;
      return verdict_json(model, judge_problem(model));
    }
    apply_rehearsals(each.rehearsals, model, question_, terms_, answer);
    return verdict_json(model, answer);
  }
}

}  // namespace archreg
