#include "check/judgement.hpp"

#include "check/findings.hpp"
#include "check/names.hpp"
#include "registry/catalog/requirements.hpp"

namespace archreg {
namespace {

using OnEngine = Judgement::OnEngine;

// The engine has built the model, so it has code for it, whatever its lists of names say.
Result name_of_built_model(Result name, const Rehearsal& rehearsal, Question question) {
  if (name.status == Status::supported || lacks_capability(name)) return name;
  static const Architecture undescribed;
  const Architecture* built = name.source->inspection->find(Describe{rehearsal.architecture});
  const bool is_described = built != nullptr && built->is_provided && !built->failure;
  Result result{.source = name.source,
                .status = Status::supported,
                .architecture = is_described ? built : &undescribed,
                .asked_as = name.asked_as.empty() ? rehearsal.architecture : name.asked_as,
                .cache = name.cache};
  question.architecture = result.asked_as;
  apply_requirements(question, result);
  return result;
}

bool reads_format(const OnEngine& each, const Model& model) {
  return each.name.source->inspection->may_read(model.format);
}

Diagnosis terms_not_judged(const std::string& plugin) {
  return {
      .cause = Cause::not_judged,
      .summary = plugin + " has no rehearsal, so the arguments, device and budget were not judged.",
      .remedy = "Only a real start can tell whether they will do.",
      .is_warning = true};
}

Findings findings_of_answer(const Answer& names, bool is_about_name) {
  Findings findings{is_about_name};
  if (names.status != Status::supported) {
    findings.objections.push_back({names.status, names.diagnosis});
  } else if (names.diagnosis) {
    findings.warnings.push_back(*names.diagnosis);
  }
  return findings;
}

// What the values decided holds for the launch, even where a plugin judged only the name.
void show_verdict_of_values(Verdict& verdict) {
  if (verdict.kind == Verdict::Kind::serves_wrongly || verdict.kind == Verdict::Kind::not_judged)
    verdict.is_about_name = false;
}

// For names the best answer stands: some plugin has the architecture. A launch gets the worst.
void conclude(const Model& model, const Allowances& allowances, Judgement& judgement) {
  auto& engines = judgement.engines;
  const bool is_about_name = std::ranges::all_of(engines, [&](const OnEngine& each) {
    return !reads_format(each, model) || (each.verdict.is_about_name && !each.rehearsal);
  });
  std::ranges::stable_sort(engines, [&](const OnEngine& first, const OnEngine& second) {
    if (reads_format(first, model) != reads_format(second, model))
      return reads_format(first, model);
    if (is_about_name) return first.verdict.status < second.verdict.status;
    if (first.verdict.status == second.verdict.status && first.verdict.kind == second.verdict.kind)
      return first.rehearsal && !second.rehearsal;
    return first.verdict.is_worse_than(second.verdict);
  });
  if (engines.empty() || (!reads_format(engines[0], model) && judgement.names.plugins_asked > 0)) {
    Findings findings = findings_of_answer(judgement.names, judgement.names.plugins_asked > 0);
    if (judgement.values) add_values(*judgement.values, findings);
    judgement.verdict = verdict_on(findings, allowances);
    return;
  }
  if (engines[0].values) judgement.values = engines[0].values;
  Verdict& verdict = judgement.verdict = engines[0].verdict;
  for (const OnEngine& each : engines) {
    verdict.allowed.insert(each.verdict.allowed.begin(), each.verdict.allowed.end());
    if (reads_format(each, model) && !each.verdict.is_about_name) verdict.is_about_name = false;
    if (verdict.kind == Verdict::Kind::starts && each.verdict.kind == verdict.kind &&
        !verdict.diagnosis) {
      verdict.diagnosis = each.verdict.diagnosis;
    }
  }
}

}  // namespace

Judgement judge_launch(const Model& model, Answer names, const Rehearsals& rehearsals,
                       const Question& question, const RehearsalTerms& terms,
                       const Allowances& allowances, const ValueReports& values) {
  Judgement judgement;
  // Where no engine knows the model, the answer as a whole may still have a reason for doubt.
  const bool is_doubt_shared =
      names.status == Status::undetermined &&
      std::ranges::count(names.results, Status::undetermined, &Result::status) == 0;
  for (Result& name : std::exchange(names.results, {})) {
    if (is_doubt_shared && !name.diagnosis) {
      name.status = names.status;
      name.diagnosis = names.diagnosis;
    }
    const PluginState& source = *name.source;
    OnEngine& each = judgement.engines.emplace_back(OnEngine{std::move(name)});
    Findings findings;
    const auto found = rehearsals.find(source.plugin.id);
    if (found != rehearsals.end() && found->second.is_offered) {
      const Rehearsal& rehearsal = each.rehearsal.emplace(found->second);
      if (rehearsal.has_passed(Stage::build))
        each.name = name_of_built_model(std::move(each.name), rehearsal, question);
      findings = findings_of_rehearsal(rehearsal, each.name, model, terms);
    } else if (found == rehearsals.end() && source.plugin.is_engine() &&
               each.name.status != Status::supported) {
      findings = findings_of_name(each.name, model, /*is_about_name=*/false);
    } else {
      findings = findings_of_name(each.name, model, /*is_about_name=*/true);
      if (terms.describe_launch()) findings.warnings.push_back(terms_not_judged(source.plugin.id));
    }
    if (!values.empty() && reads_format(each, model))
      add_values(each.values.emplace(values.at(each.rehearsal ? source.plugin.id : "")), findings);
    each.verdict = verdict_on(findings, allowances);
  }
  judgement.names = std::move(names);
  if (!values.empty()) judgement.values = values.at("");
  conclude(model, allowances, judgement);
  if (values.empty()) return judgement;
  show_verdict_of_values(judgement.verdict);
  for (OnEngine& each : judgement.engines) show_verdict_of_values(each.verdict);
  return judgement;
}

Judgement judge_broken_files(const Model& model, const Allowances& allowances) {
  const Answer names = judge_problem(model);
  if (model.problem && model.problem->cause == Cause::not_judged)
    return {names, {}, verdict_on({.own_limit = model.problem}, allowances)};
  return {names, {}, verdict_on(findings_of_answer(names, /*is_about_name=*/false), {})};
}

}  // namespace archreg
