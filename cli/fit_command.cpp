#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/model_checker.hpp"
#include "check/warm_engines.hpp"
#include "cli/commands.hpp"
#include "cli/model_reader.hpp"
#include "cli/signal_stop.hpp"
#include "cli/text/plan_text.hpp"
#include "cli/text/progress_line.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "support/error.hpp"

namespace archreg::commands {
namespace {

constexpr double usual_fit_seconds = 600;

// A plan is a launch, so a repository that was not downloaded is sought on the hub.
std::string source_of_model(const std::string& name, const Environment& environment) {
  if (!names_hub_repository(name)) return name;
  const HubName repository(name);
  const bool has_gguf =
      find_download(repository, {FileChoice::Part::gguf}, environment).has_value();
  const auto folder = find_download(repository, {FileChoice::Part::model}, environment);
  const bool is_cached = has_gguf || (folder && (folder->is_whole || is_hub_offline(environment)));
  return is_cached ? name : "hf://" + name;
}

ModelReader::Item model_to_fit(const Invocation& call, const std::string& name,
                               ProgressLine& progress) {
  std::vector<ModelReader::Item> models =
      ModelReader(call, [&](const std::string& step) {
        progress.show(step);
      }).read(source_of_model(name, call.environment), call.line.check, /*rehearses=*/true);
  if (const CheckedModel& first = models.at(0).checked; first.is_error()) {
    if (first.exit_code == exit_usage) throw UsageError(member_text(first.answer, "error"));
    throw Error(member_text(first.answer, "error"));
  }
  if (models.size() == 1) return std::move(models[0]);
  Strings choices;
  for (const ModelReader::Item& each : models)
    choices.push_back(parse_hub_reference(each.checked.name, call.environment).quant);
  throw UsageError(fmt::format("{} holds several models; add :QUANT, with one of {}",
                               parse_hub_reference(models[0].checked.name, call.environment).root(),
                               join(choices, ", ")));
}

Json plans_of_engines(const Invocation& call, Candidate candidate, Companions companions,
                      const std::string& name, ProgressLine& progress) {
  RehearsalTerms terms = call.line.check.terms;
  FitQuestion question = call.line.check.fit;
  question.arguments = terms.arguments;
  question.is_for_this_host = terms.memory_budget.has_value();
  for (Gpu& gpu : question.gpus) gpu.memory_bytes = terms.memory_budget.value_or(gpu.memory_bytes);
  // A plan is for a host that is yet to be set up, and says how much it needs.
  if (!terms.shared_memory) terms.shared_memory = UINT64_MAX;

  SignalStop signal_stop;
  const auto registry = call.open_registry();
  WarmEngines warm(*registry);
  ModelChecker checker(*registry, plugins_for_check(registry->checked_plugins(), call.settings),
                       {"any", {}, call.settings.plugin}, terms, call.settings.allow,
                       {[&](const Registry::Progress& now) { progress.show(now.text()); },
                        signal_stop.token(), std::bind_front(&WarmEngines::engine_for, &warm)});
  const std::string format = candidate.model.format;
  signal_stop.begin();
  Json plans = checker.fit(std::move(candidate), std::move(companions), name, question,
                           call.settings.fix_budget.value_or(usual_fit_seconds));
  signal_stop.end();
  if (!checker.cache_warning().empty()) print_notice("warning: " + checker.cache_warning());
  if (!plans.empty()) return plans;
  throw UsageError(
      fmt::format("no engine here can plan for a model in the {} format; name one with --engine, "
                  "or get one with 'archreg engines install'",
                  format));
}

Json plans_of_unreadable(const Invocation& call, const Model& model) {
  Diagnosis problem = model.problem.value();
  const Secrets secrets(call.environment);
  problem.rewrite([&](const std::string& text) { return secrets.masked(text); });
  Json plans = Json::array();
  for (const Gpu& gpu : call.line.check.fit.gpus)
    plans.push_back(plan_json({.device = gpu.name, .diagnosis = problem}, {}, {}));
  if (plans.empty()) plans.push_back(plan_json({.device = "any", .diagnosis = problem}, {}, {}));
  return plans;
}

// Unsupported says that nothing fits, so it is not for a device that went unjudged.
Status status_of_plans(const Json& plans) {
  if (std::ranges::any_of(plans, [](const Json& plan) { return plan.contains("command"); }))
    return Status::supported;
  const bool is_open = std::ranges::any_of(plans, [](const Json& plan) {
    const Cause cause = cause_of(member(plan, "diagnosis")).value_or(Cause::unknown);
    return row_of(cause).status == Status::undetermined || row_of(cause).section != model_section;
  });
  return is_open ? Status::undetermined : Status::unsupported;
}

}  // namespace

int fit(const Invocation& call) {
  const std::string& name = call.line.operands.at(0);
  Json answer{{"schema", json_schema}, {"status", nullptr}};
  {
    ProgressLine progress(call.environment);
    ModelReader::Item item = model_to_fit(call, name, progress);
    Candidate candidate = std::move(item.candidate.value());
    const Model model = candidate.model;
    answer["plans"] = candidate.skeleton
                          ? plans_of_engines(call, std::move(candidate), std::move(item.companions),
                                             name, progress)
                          : plans_of_unreadable(call, model);
    answer["status"] = name_of(status_of_plans(answer["plans"]));
    answer["concurrency"] = call.line.check.fit.concurrency;
    answer["model"] = model_json(model);
  }
  call.print(answer, [&](Terminal& out, const Json&) {
    print_plans(out, answer, Secrets(call.environment).masked(name));
  });
  return exit_code_for(answer);
}

}  // namespace archreg::commands
