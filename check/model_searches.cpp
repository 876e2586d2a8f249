// The part of the ModelChecker that rehearses what a search asks for.

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "check/control.hpp"
#include "check/model_checker.hpp"
#include "check/plain_arguments.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

bool has_fix_guide(const Plugin& plugin) {
  return plugin.is_engine() && !plugin.manifest->fixes.empty();
}

Trial trial_of(LaunchAttempt attempt, const Judgement::OnEngine& result) {
  return {std::move(attempt), result.verdict,
          result.rehearsal.value_or(Rehearsal::unjudged(result.name.source->plugin.stages(), ""))};
}

Environment shared_part(const Environment& own, const Manifest& engine, const Strings& names) {
  Environment part;
  for (const std::string& name : engine_variables(engine, own)) {
    if (has(names, name)) part.set(name, own.get(name));
  }
  return part;
}

// A corrected spelling must not give a daemon's client what it may not ask for.
bool is_plain(const LaunchAttempt& attempt) {
  return std::ranges::none_of(attempt.arguments, names_code_or_file) &&
         std::ranges::none_of(attempt.variables, [](const auto& variable) {
           return variable.second && names_code_or_file(*variable.second);
         });
}

// Values never travel, so names are all that can be compared.
std::string caveat_for_client(const Environment& own, const Manifest& engine,
                              const Strings& clients) {
  Strings names = engine_variables(engine, own);
  std::erase_if(names, [&](const std::string& name) { return has(clients, name); });
  for (const std::string& name : clients) {
    if (name.starts_with(engine.variable_prefix()) && !own.find(name)) names.push_back(name);
  }
  if (names.empty()) return "";
  return fmt::format(
      "It was rehearsed with the daemon's variables, which differ from yours in {}. Check without "
      "the daemon to prove it with yours.",
      join(names, ", "));
}

}  // namespace

Trials ModelChecker::try_out(const Case& original, const Plugin& engine,
                             const std::vector<LaunchAttempt>& attempts,
                             std::optional<ValueCheck>& values) {
  std::deque<Case> cases;
  std::vector<Case*> all;
  for (const LaunchAttempt& attempt : attempts) {
    Case& each = cases.emplace_back(Case{.model = original.model,
                                         .terms = original.terms,
                                         .plugins = {engine},
                                         .may_lack_weights = original.may_lack_weights});
    each.terms.arguments = attempt.arguments;
    for (const auto& [name, value] : attempt.variables) each.terms.variables[name] = value;
    each.terms.gpu = attempt.gpu;
    each.plan.emplace(original.plan.value(), each.terms, paths_named_in(each.terms), shelf_);
    all.push_back(&each);
  }
  if (engine.runtime().describes_on_request) rehearse(engine, all);
  Trials trials;
  for (const LaunchAttempt& attempt : attempts) {
    std::optional<Catalog> catalog;
    const Judgement judgement = judge(cases[trials.size()], catalog, values);
    trials.push_back(judgement.engines.empty() ? Trial{attempt, judgement.verdict,
                                                       Rehearsal::unjudged(engine.stages(), "")}
                                               : trial_of(attempt, judgement.engines[0]));
  }
  return trials;
}

void ModelChecker::search(const Case& original, const Plugin& engine, Trials& trials,
                          const NextAttempts& next, double seconds,
                          std::optional<ValueCheck>& values) {
  struct Restorer {
    Registry::RehearsalMeans& means;
    Registry::RehearsalMeans usual = means;
    ~Restorer() { means = std::move(usual); }
  } const restorer{means_};
  const std::size_t given = trials.size();
  const auto show = [&](Registry::Progress now) {
    const char* const task =
        given > 0 ? "it will not do as it is; searching for a fix" : "searching";
    now.phase = fmt::format("{}, {} tried", task, trials.size() - given);
    if (restorer.usual.on_progress) restorer.usual.on_progress(now);
  };
  means_.on_progress = show;
  const auto rehearse_all = [&](const std::vector<LaunchAttempt>& attempts,
                                const std::stop_token& stop) {
    means_.stop = stop;
    show({.plugin = engine.id, .is_rehearsal = true});
    return try_out(original, engine, attempts, values);
  };
  run_rounds(trials, next, rehearse_all, seconds, restorer.usual.stop);
}

void ModelChecker::seek_fix(const Case& each, Judgement::OnEngine& result,
                            std::optional<ValueCheck>& values) {
  const Plugin& engine = result.name.source->plugin;
  std::optional<Diagnosis>& fault = result.verdict.diagnosis;
  if (fix_seconds_ <= 0 || !has_fix_guide(engine) || !each.plan || !fault || each.is_stored_start ||
      result.verdict.kind == Verdict::Kind::starts ||
      !has(engine.declared_formats(), each.model.format)) {
    return;
  }
  Trials trials{trial_of({each.terms.arguments, {}, each.terms.gpu}, result)};
  if (result.verdict.kind == Verdict::Kind::not_judged && !trials[0].lacks_memory()) return;
  const FixGuide guide = read_fix_guide(engine.manifest->fixes);
  const Environment own = environment_for(each.terms);
  const Environment environment =
      clients_variables_ ? shared_part(own, *engine.manifest, *clients_variables_) : own;
  FixSearch found;
  const auto next = [&](const Trials& so_far) {
    found =
        search_for_fix(so_far, guide, environment, clients_variables_ ? is_plain : AttemptFilter());
    return found.next ? std::vector{*found.next} : std::vector<LaunchAttempt>{};
  };
  search(each, engine, trials, next, fix_seconds_, values);
  if (found.fix && each.terms.code == ModelCode::trusted && !each.lead &&
      each.model.has_remote_code)
    found.fix->costs.emplace_back(
        "It was rehearsed with the model's own code, which only you can tell the engine to trust.");
  if (clients_variables_) {
    const std::string caveat = caveat_for_client(own, *engine.manifest, *clients_variables_);
    if (found.fix && !caveat.empty()) found.fix->costs.push_back(caveat);
    LaunchLead lead{.words = guide.command};
    lead.words.emplace_back("MODEL");
    result.fix = report_on(std::move(found), lead, environment, *fault);
    result.fix->program = guide.command;
    return;
  }
  const LaunchLead lead =
      each.lead
          ? *each.lead
          : with_variables(lead_for(each.name, each.model, *engine.manifest, guide, environment),
                           registry_.settings().env);
  result.fix = report_on(std::move(found), lead, environment, *fault);
}

Json ModelChecker::fit(Candidate candidate, Companions companions, const std::string& name,
                       const FitQuestion& question, double seconds) {
  if (candidate.model.shards.size() > 1)
    throw UsageError("no launch can name the shards in this model's store; give its own GGUFs");
  Case original{.model = std::move(candidate.model), .terms = terms_, .may_lack_weights = true};
  original.model.problem.reset();  // It stays among the flaws.
  original.plan.emplace(std::move(candidate.skeleton), std::move(companions), terms_, NamedPaths{},
                        shelf_);
  const Environment& environment = registry_.inspector().worker_environment();
  FitQuestion informed = question;
  informed.stated_context = original.model.stated_context;
  std::optional<ValueCheck> no_values;
  Json plans = Json::array();
  for (const Plugin& engine : plugins_) {
    if (!has_fix_guide(engine) || !has(engine.declared_formats(), original.model.format)) continue;
    const FixGuide guide = read_fix_guide(engine.manifest->fixes);
    const LaunchLead lead =
        with_variables(lead_for(name, original.model, *engine.manifest, guide, environment),
                       registry_.settings().env);
    Trials trials;
    FitSearch found;
    const auto next = [&](const Trials& so_far) {
      found = search_for_fit(informed, so_far, guide, environment);
      return found.next;
    };
    search(original, engine, trials, next, seconds, no_values);
    for (const FitPlan& plan : found.plans)
      plans.emplace_back(plan_json(plan, lead, environment))["plugin"] = engine.id;
  }
  scratch_.reset();
  registry_.tidy_up();
  return plans;
}

}  // namespace archreg
