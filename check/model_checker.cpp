#include "check/model_checker.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "check/control.hpp"
#include "check/findings.hpp"
#include "check/memory.hpp"
#include "check/names.hpp"
#include "check/stored_start.hpp"
#include "model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// A native plugin is handed only the models that it claims. An engine judges that for itself.
bool is_worth_rehearsing(const Result& result, const Model& model) {
  const PluginState& state = *result.source;
  return state.inspection->can_rehearse && state.inspection->may_read(model.format) &&
         (state.plugin.is_engine() || result.status == Status::supported);
}

}  // namespace

std::vector<Plugin> plugins_for_check(std::vector<Plugin> plugins, const Settings& settings) {
  if (settings.names_any_plugin()) return plugins;
  Strings formats;
  for (const Plugin& plugin : plugins) {
    if (plugin.is_engine() && !plugin.manifest->is_last_resort)
      std::ranges::copy(plugin.manifest->formats, std::back_inserter(formats));
  }
  std::erase_if(plugins, [&](const Plugin& plugin) {
    return plugin.is_engine() && plugin.manifest->is_last_resort &&
           std::ranges::all_of(plugin.manifest->formats,
                               [&](const std::string& format) { return has(formats, format); });
  });
  return plugins;
}

ModelChecker::ModelChecker(Registry& registry, std::vector<Plugin> plugins, Question question,
                           RehearsalTerms terms, Allowances allowances,
                           Registry::RehearsalMeans means)
    : registry_(registry),
      plugins_(std::move(plugins)),
      question_(std::move(question)),
      terms_(std::move(terms)),
      allowances_(std::move(allowances)),
      means_(std::move(means)),
      shelf_(registry.cache().hasher()) {}

Environment ModelChecker::environment_for(const RehearsalTerms& terms) const {
  Environment environment = registry_.inspector().worker_environment();
  for (const auto& [name, value] : terms.variables)
    value ? environment.set(name, *value) : environment.unset(name);
  return environment;
}

NamedPaths ModelChecker::paths_named_in(const RehearsalTerms& terms) const {
  return paths_named_by(terms.arguments, plugins_, registry_.inspector().worker_environment(),
                        environment_for(terms));
}

std::vector<ModelChecker::Checked> ModelChecker::check(std::vector<Candidate> candidates,
                                                       const Strings& names,
                                                       const std::vector<OwnTerms>& own) {
  grounds_.clear();
  controls_.clear();
  shelf_.forget_files();
  std::optional<ValueCheck> values;
  if (const RehearsalTerms& terms = own.empty() ? terms_ : own[0].terms; show_reading_)
    values.emplace(candidates, terms.arguments, paths_named_in(terms), show_reading_);
  std::vector<Case> cases;
  cases.reserve(candidates.size());
  for (Candidate& candidate : candidates) {
    const OwnTerms launch = own.empty() ? OwnTerms{terms_} : own.at(cases.size());
    Case& each = cases.emplace_back(Case{std::move(candidate.model), launch.terms, plugins_,
                                         names.empty() ? "" : names.at(cases.size()), launch.lead});
    if (!candidate.skeleton) continue;
    each.model.problem.reset();  // It stays among the flaws.
    Strings stored =
        stored_arguments(each.model, each.terms, plugins_, environment_for(each.terms));
    each.is_stored_start = !stored.empty();
    if (each.is_stored_start) each.terms.arguments = std::move(stored);
    each.plan.emplace(std::move(candidate.skeleton), launch.companions, each.terms,
                      paths_named_in(each.terms), shelf_);
  }
  for (const Plugin& plugin : plugins_) {
    std::vector<Case*> readable;
    for (Case& each : cases) {
      if (each.plan && has(plugin.declared_formats(), each.model.format)) readable.push_back(&each);
    }
    if (plugin.runtime().describes_on_request) rehearse(plugin, readable);
  }
  std::vector<Checked> answers;
  answers.reserve(cases.size());
  if (!cases.empty()) cases.back().is_last = true;
  for (Case& each : cases) {
    std::optional<Catalog> catalog;
    Judgement judgement = judge(each, catalog, values);
    for (Judgement::OnEngine& result : judgement.engines) seek_fix(each, result, values);
    answers.push_back({judgement.verdict, judgement_json(each.model, judgement)});
  }
  scratch_.reset();
  shelf_.forget_files();
  registry_.tidy_up();
  return answers;
}

std::vector<Json> ModelChecker::check_names(const std::vector<Candidate>& candidates) {
  std::vector<Json> answers;
  for (const Candidate& candidate : candidates) {
    Case each{candidate.model, terms_, plugins_};
    std::optional<Catalog> catalog;
    answers.push_back(name_answer_json(each.model, names_of(each, catalog)));
  }
  return answers;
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
    orders.push_back({each->plan.value().key(),
                      each->model.format.empty() ? Requests{} : requests_for(each->model),
                      [this, each] { return request_for(*each); }});
  }
  std::vector<PluginState> states;
  try {
    for (Registry::CachedInspection& result : registry_.rehearse(plugin, orders, means_)) {
      states.push_back(result.state(plugin));
      grounds_.push_back(std::move(result.entry));
    }
  } catch (const ScratchError& error) {
    Rehearsal unjudged = Rehearsal::unjudged(plugin.stages(), error.what());
    unjudged.breakage = {.cause = Cause::environment,
                         .culprit = "TMPDIR",
                         .summary = fmt::format("archreg could not rehearse: {}.", error.what()),
                         .remedy = "In a read-only container, mount an empty volume at /tmp."};
    for (Case* each : cases) each->rehearsals[plugin.id] = unjudged;
    return;
  }
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Inspection& inspection = *states[index].inspection;
    Case& each = *cases[index];
    const auto found = inspection.rehearsals.find(orders[index].key);
    Rehearsal& rehearsal = each.rehearsals[plugin.id] =
        found != inspection.rehearsals.end()
            ? found->second
            : Rehearsal::unjudged(plugin.stages(), "the engine did not start for the rehearsal");
    if (!states[index].cache.warning.empty()) cache_warning_ = states[index].cache.warning;
    if (inspection.outcome == Inspection::Outcome::described) {
      each.states[plugin.id] = states[index];
    } else {
      // An ordinary inspection will tell whether the engine is broken, or only the rehearsal.
      rehearsal.breakage = inspection.diagnosis;
    }
  }
}

Rehearsal ModelChecker::control_of(const Plugin& engine, RehearsalTerms terms,
                                   const Strings& unset_variables) {
  const std::string& path = engine.manifest->control;
  const auto bytes = read_file(path);
  if (!bytes) throw_system_error("cannot read " + path);
  terms.arguments.clear();
  terms.program = {};
  terms.given_files.clear();
  for (const std::string& name : unset_variables) terms.variables[name] = std::nullopt;
  Case control;
  auto sound = std::make_shared<const Skeleton>(skeleton_from_archive(*bytes, path));
  const std::string key =
      engine.id +
      control.plan.emplace(std::move(sound), Companions{}, terms, NamedPaths{}, shelf_).key();
  if (controls_.contains(key)) return controls_[key];
  rehearse(engine, {&control});
  return controls_[key] = std::move(control.rehearsals[engine.id]);
}

void ModelChecker::hold_against_control(const Plugin& engine, const RehearsalTerms& terms,
                                        Rehearsal& rehearsal) {
  const Rehearsal control = control_of(engine, terms, {});
  if (vouches_for(control, rehearsal)) return;
  const Strings variables = engine_variables(*engine.manifest, environment_for(terms));
  if (variables.empty() || control.was_interrupted() ||
      !vouches_for(control_of(engine, terms, variables), rehearsal)) {
    return rehearsal.withdraw_blame(failed_control(control, rehearsal, engine.id),
                                    "a sound model fails too");
  }
  Diagnosis& blame = rehearsal.refusal ? *rehearsal.refusal : rehearsal.warnings.at(0);
  blame.remedy = fmt::format("Check {}: a sound model fails too, and starts with {} unset.",
                             join(variables, " and "), variables.size() == 1 ? "it" : "them");
  blame.facts["variables"] = variables;
  if (blame.cause != Cause::weights_mismatch) blame.cause = Cause::environment;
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
  std::ranges::copy_if(each.plugins, std::back_inserter(others),
                       [&](const Plugin& plugin) { return !each.states.contains(plugin.id); });
  const Catalog scanned =
      registry_.scan(others, requests, each.model.format, means_.on_progress, means_.stop);
  std::vector<PluginState> states;
  for (const Plugin& plugin : each.plugins) {
    const auto own = each.states.find(plugin.id);
    states.push_back(own != each.states.end() ? own->second : scanned.plugin(plugin.id));
    if (!states.back().cache.warning.empty()) cache_warning_ = states.back().cache.warning;
  }
  return Catalog(std::move(states));
}

// The answer points into `catalog`.
Answer ModelChecker::names_of(Case& each, std::optional<Catalog>& catalog) {
  if (each.model.problem) return judge_problem(each.model);
  for (Requests requests = requests_for(each.model);;) {
    Answer answer =
        judge_model(each.model, question_, catalog.emplace(catalog_for(each, requests)));
    if (answer.waiting_for == nullptr) return answer;
    if (has(requests, answer.request)) {
      throw Error(answer.waiting_for->plugin.id + " gave no answer for " + answer.architecture);
    }
    requests.push_back(answer.request);
  }
}

ValueReports ModelChecker::value_reports(const Case& each, ValueCheck& values) {
  // The wait may be long, and a user who ends it should be left with no skeletons.
  if (each.is_last) scratch_.reset();
  ValueReports reports{{"", values.report(each.model, nullptr)}};
  for (const auto& [plugin, rehearsal] : each.rehearsals)
    reports[plugin] = values.report(each.model, &rehearsal);
  return reports;
}

Judgement ModelChecker::judge(Case& each, std::optional<Catalog>& catalog,
                              std::optional<ValueCheck>& values) {
  Model& model = each.model;
  Allowances allowances = allowances_;
  Answer names = names_of(each, catalog);
  for (Result& name : names.results) {
    const Plugin& plugin = name.source->plugin;
    if (name.source->inspection->outcome != Inspection::Outcome::described) {
      each.rehearsals.erase(plugin.id);
    } else if (each.plan && is_worth_rehearsing(name, model)) {
      rehearse(plugin, {&each});
      if (each.states.contains(plugin.id)) name.cache = each.states[plugin.id].cache;
    }
    const auto found = each.rehearsals.find(plugin.id);
    if (found == each.rehearsals.end()) continue;
    excuse_withheld_file(model, found->second);
    if (each.is_stored_start) {
      judge_as_stored_start(model, name, found->second);
    } else {
      explain_stores_form(model, plugin, found->second);
    }
    if (plugin.is_engine() && !plugin.manifest->control.empty() &&
        needs_control(found->second, name, model)) {
      hold_against_control(plugin, each.terms, found->second);
    }
    hold_against_host(found->second, each.terms);
    if (each.may_lack_weights && found->second[Stage::weights].state == StageState::skipped)
      allowances.insert(Allowance::absent_files);
  }
  const auto fatal = std::ranges::find_if(model.flaws, &Flaw::is_fatal);
  const bool was_rehearsed = std::ranges::any_of(
      each.rehearsals, [](const auto& entry) { return entry.second.is_offered; });
  if (fatal != model.flaws.end() && !was_rehearsed && !model.problem)
    model.problem = fatal->diagnosis;
  const ValueReports reports =
      values && !model.problem ? value_reports(each, *values) : ValueReports{};
  if (model.problem) return judge_broken_files(model, allowances);
  return judge_launch(model, std::move(names), each.rehearsals, question_, each.terms, allowances,
                      reports);
}

}  // namespace archreg
