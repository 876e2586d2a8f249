#include "check/search_json.hpp"

#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "support/secrets.hpp"

namespace archreg {
namespace {

std::string remedy_after(const FixSearch& search, const Diagnosis& fault) {
  if (search.fix) {
    // A parser that loads may yet not be the model's, so the others that load are worth knowing.
    const bool has_choice =
        contains(fault.culprit, "parser") && contains(text_of(fault.facts, "values"), " or ");
    return search.fix->instructions + (has_choice ? " " + fault.remedy : "");
  }
  if (search.outcome == FixSearch::Outcome::unproven) return search.advice;
  if (search.outcome != FixSearch::Outcome::out_of_time) return "";
  if (search.rehearsals >= most_fix_rehearsals) {
    return fault.remedy +
           " The search for a fix has used all its rehearsals, so there may yet be one.";
  }
  return fault.remedy +
         " The search for a fix ran out of time, so there may yet be one; check again to go on, or "
         "raise --fix-budget.";
}

}  // namespace

Json launch_json(const ShownLaunch& launch) {
  Json environment = Json::object();
  for (const auto& [name, value] : launch.environment)
    environment[name] = value ? Json(*value) : Json();
  Json json{{"arguments", launch.arguments},
            {"environment", std::move(environment)},
            {"command", launch.command}};
  if (!launch.secret_variables.empty()) json["secret_variables"] = launch.secret_variables;
  return json;
}

FixReport report_on(FixSearch search, const LaunchLead& lead, const Environment& environment,
                    Diagnosis& fault) {
  FixReport report{.remedy = remedy_after(search, fault)};
  Secrets secrets(environment);
  secrets.learn_arguments(search.words_tried);
  const auto mask = [&](const std::string& text) { return secrets.masked(text); };
  fault.rewrite(mask);
  for (Diagnosis& each : search.other_faults) each.rewrite(mask);
  report.remedy = mask(report.remedy);
  if (search.fix) {
    report.launch = show_launch(lead, search.fix->attempt, environment);
    for (std::string& cost : search.fix->costs) cost = mask(cost);
  }
  report.search = std::move(search);
  return report;
}

void add_fix_json(const FixReport& report, Json& diagnosis) {
  constexpr std::array outcomes{"found", "none", "unproven", "out_of_time"};
  const FixSearch& search = report.search;
  Json others = Json::array();
  for (const Diagnosis& each : search.other_faults) others.push_back(diagnosis_json(&each));
  if (!report.remedy.empty()) diagnosis["remedy"] = report.remedy;
  if (search.fix) {
    Json& fix = diagnosis["fix"] = launch_json(report.launch);
    fix.update({{"costs", search.fix->costs}, {"proven", true}, {"other_faults", others}});
    if (!report.program.empty()) fix["program"] = report.program;
  }
  diagnosis["other_faults"] = std::move(others);
  diagnosis["search"] = {{"outcome", outcomes.at(static_cast<std::size_t>(search.outcome))},
                         {"rehearsals", search.rehearsals}};
}

Json plan_json(const FitPlan& plan, const LaunchLead& lead, const Environment& environment) {
  Json json{{"device", plan.device}, {"devices", nullptr}};
  if (plan.trial == nullptr) {
    json["diagnosis"] = diagnosis_json(plan.diagnosis ? &*plan.diagnosis : nullptr);
    return json;
  }
  const auto figure = [](const std::optional<std::uint64_t>& count) {
    return count ? Json(*count) : Json();
  };
  json["devices"] = plan.devices;
  json.update(launch_json(show_launch(lead, plan.trial->attempt, environment)));
  json.update({{"context_length", figure(plan.context)},
               {"kv_tokens", figure(plan.trial->rehearsal.memory.kv_tokens)},
               {"costs", plan.costs},
               {"notes", plan.notes},
               {"proven", true},
               {"allowed", names_of(plan.trial->verdict.allowed)},
               {"memory", memory_json(plan.trial->rehearsal)}});
  return json;
}

}  // namespace archreg
