#include "inspector/rehearsal_builder.hpp"

#include <fmt/format.h>

#include "diagnosis/shortage.hpp"
#include "diagnosis/tensor_story.hpp"
#include "inspector/argument_experiments.hpp"

namespace archreg {
namespace {

// A stage that the adapter never reported takes its reason from the one that ended the rehearsal.
void fill_stages(const RehearsalReport& report, const Plugin& plugin,
                 const StageOutcome& unreported, Rehearsal& rehearsal) {
  rehearsal.fill(plugin.stages(), unreported);
  for (const Stage stage : report.running) rehearsal[stage] = unreported;
  for (const auto& [stage, outcome] : report.stages) rehearsal[stage] = outcome;
}

StageOutcome after_unjudged_stage(const RehearsalReport& report) {
  StageOutcome outcome{StageState::not_judged, "the engine's adapter does not rehearse it"};
  for (const auto& [stage, reported] : report.stages) {
    if (reported.state != StageState::not_judged) continue;
    outcome.reason = fmt::format("it follows the {} stage, which was not judged", name_of(stage));
  }
  return outcome;
}

std::string after_failure_of(Stage stage) {
  return fmt::format("the {} stage failed", name_of(stage));
}

std::optional<Diagnosis> want_of_device(const Rehearsal& rehearsal) {
  Strings stages;
  for (const Stage stage : all_stages) {
    if (rehearsal[stage].needs_device) stages.emplace_back(name_of(stage));
  }
  if (stages.empty() && !rehearsal.gpu.is_assumed) return std::nullopt;
  Strings sentences;
  if (rehearsal.gpu.is_assumed) {
    sentences.push_back(fmt::format(
        "This host has no GPU, so the engine was told that it has one {}.", rehearsal.gpu.name));
  }
  if (!stages.empty()) {
    sentences.push_back(
        fmt::format("Only a real GPU could judge the {} stage.", join(stages, " and ")));
  }
  return Diagnosis{.cause = Cause::no_device,
                   .culprit = rehearsal.gpu.name,
                   .summary = join(sentences, " "),
                   .remedy = stages.empty() ? "Name the GPU that it will run on with --device."
                                            : "Start the engine on that GPU to know the rest.",
                   .facts = {{"stages_not_judged", stages}},
                   .is_warning = true};
}

// Tensors that the engine merely passes over do no harm by themselves.
void warn_of_tensors(const RehearsalReport& report, Rehearsal& rehearsal) {
  Strings parts;
  for (const TensorFault& fault : report.tensors) {
    if (fault.kind != TensorFault::Kind::unexpected && fault.kind != TensorFault::Kind::refused)
      add_once(parts, fault.part);
  }
  for (const std::string& part : parts) {
    Diagnosis& warning =
        rehearsal.warnings.emplace_back(tell_tensor_story(report.tensors_in(part)));
    warning.is_warning = true;
    if (!part.empty()) warning.summary = fmt::format("In {}: {}", part, warning.summary);
  }
  if (!parts.empty() && rehearsal.has_passed(Stage::weights))
    rehearsal[Stage::weights].state = StageState::warned;
}

void warn_of_serving(const RehearsalReport& report, Rehearsal& rehearsal) {
  const std::vector<Diagnosis> faults = serving_faults(report.serving);
  if (faults.empty()) return;
  rehearsal.warnings.insert(rehearsal.warnings.end(), faults.begin(), faults.end());
  if (rehearsal.has_passed(Stage::serving)) rehearsal[Stage::serving].state = StageState::warned;
}

// Nobody said that the model has to fit a GPU that was only assumed.
void excuse_assumed_gpu(const Rehearse& request, Rehearsal& rehearsal) {
  if (!rehearsal.refusal || rehearsal.refusal->cause != Cause::too_large ||
      !rehearsal.gpu.is_assumed || request.hardware.memory_budget ||
      text_of(rehearsal.refusal->facts, "shortage") == name_of(Shortage::host)) {
    return;
  }
  rehearsal.warnings.emplace_back(std::move(*rehearsal.refusal)).is_warning = true;
  rehearsal.refusal.reset();
  if (auto warning = want_of_device(rehearsal)) rehearsal.warnings.push_back(std::move(*warning));
  rehearsal[Stage::memory] = {
      .state = StageState::not_judged,
      .reason = fmt::format("it does not fit the {} that was assumed", rehearsal.gpu.name),
      .needs_device = true};
  if (StageOutcome& next = rehearsal[Stage::serving];
      next.reason == after_failure_of(Stage::memory))
    next = {StageState::not_judged, "it follows the memory stage, which was not judged"};
}

Diagnosis explain_refusal(const Exchange& exchange, const Plugin& plugin,
                          Investigator& investigator, const InspectionContext& context) {
  Diagnosis diagnosis = investigator.first_impression(exchange);
  // An engine that says why it refuses leaves nothing to seek in its environment.
  if (!exchange.phases().is_finished() && row_of(diagnosis.cause).section != model_section) {
    diagnosis = investigator.investigate(exchange, {exchange.request}).diagnosis;
  }
  // A bad variable may matter only beside an argument, which is not to blame for it.
  const bool names_variable = diagnosis.cause == Cause::environment && diagnosis.is_known_error &&
                              !diagnosis.culprit.empty();
  if (!diagnosis.proven && !names_variable && !is_passing_trouble(diagnosis.cause) &&
      row_of(diagnosis.cause).experimenting == Experimenting::can_help) {
    blame_arguments(exchange, plugin, context, diagnosis);
  }
  return diagnosis;
}

Rehearsal read_outcome(const Exchange& exchange, const Plugin& plugin, Investigator& investigator,
                       const InspectionContext& context) {
  const RehearsalReport& report = exchange.run->transcript.rehearsal;
  const bool has_ended_well = exchange.health() != Exchange::Health::broken &&
                              std::holds_alternative<Rehearsed>(exchange.reply);
  if (has_ended_well && report.stages.empty() && !exchange.run->transcript.can_rehearse)
    return {.is_offered = false};

  Rehearsal rehearsal{.memory = report.memory,
                      .serving = first_requests_in(report.serving),
                      .leads = report.leads,
                      .gpu = report.gpu,
                      .loaded_parameters = report.loaded_parameters,
                      .all_parameters = report.all_parameters,
                      .architecture = report.architecture,
                      .why_unconfined = exchange.run->observation.why_unconfined};
  const auto stage = report.current_stage();
  if (has_ended_well) {
    fill_stages(report, plugin, after_unjudged_stage(report), rehearsal);
    warn_of_tensors(report, rehearsal);
    warn_of_serving(report, rehearsal);
    if (report.close_call && rehearsal[Stage::memory].is_too_close)
      rehearsal.close_call = tell_close_call(*report.close_call, report);
    if (auto warning = want_of_device(rehearsal)) rehearsal.warnings.push_back(std::move(*warning));
    return rehearsal;
  }
  // What breaks outside every stage is the adapter or its process, and not the model.
  if (!stage || failure_in<Malformed>(exchange.reply) != nullptr) {
    fill_stages(report, plugin, {StageState::not_judged, "the rehearsal itself broke"}, rehearsal);
    rehearsal.breakage = investigator.first_impression(exchange);
    return rehearsal;
  }
  Diagnosis diagnosis = explain_refusal(exchange, plugin, investigator, context);
  diagnosis.facts["stage"] = std::string(name_of(*stage));
  if (is_passing_trouble(diagnosis.cause)) {
    const StageOutcome cut_short{StageState::not_judged, "the rehearsal was cut short"};
    fill_stages(report, plugin, cut_short, rehearsal);
    rehearsal[*stage] = cut_short;
    rehearsal.breakage = std::move(diagnosis);
    return rehearsal;
  }
  fill_stages(report, plugin, {StageState::skipped, after_failure_of(*stage)}, rehearsal);
  rehearsal[*stage] = {StageState::failed};
  rehearsal.refusal = std::move(diagnosis);
  rehearsal.refused_file = report.file;
  if (stage >= Stage::memory) warn_of_tensors(report, rehearsal);
  if (stage == Stage::memory) {
    warn_of_serving(report, rehearsal);
    excuse_assumed_gpu(std::get<Rehearse>(exchange.request), rehearsal);
  }
  return rehearsal;
}

}  // namespace

Rehearsal build_rehearsal(const Exchange& exchange, const Plugin& plugin,
                          Investigator& investigator, const InspectionContext& context) {
  Rehearsal rehearsal = read_outcome(exchange, plugin, investigator, context);
  const auto& request = std::get<Rehearse>(exchange.request);
  Secrets secrets = context.secrets;
  secrets.learn_arguments(request.arguments);
  const auto with_real_paths = [&](std::string text) {
    // Backwards, so that the longer of two that start alike comes first.
    for (auto each = request.real_paths.rbegin(); each != request.real_paths.rend(); ++each)
      text = replace_all(std::move(text), each->first, each->second);
    return text;
  };
  const auto for_user = [&](std::string text) {
    return secrets.masked(with_real_paths(std::move(text)));
  };
  for (Strings* changes : {&rehearsal.leads.tries, &rehearsal.leads.resorts})
    std::ranges::transform(*changes, changes->begin(), with_real_paths);
  if (rehearsal.refusal) rehearsal.refusal->rewrite(for_user);
  if (rehearsal.breakage) rehearsal.breakage->rewrite(for_user);
  if (rehearsal.close_call) rehearsal.close_call->rewrite(for_user);
  for (Diagnosis& warning : rehearsal.warnings) warning.rewrite(for_user);
  for (StageOutcome& stage : rehearsal.stages) stage.reason = for_user(stage.reason);
  rehearsal.serving.template_source = for_user(rehearsal.serving.template_source);
  for (std::string& remark : rehearsal.serving.remarks) remark = for_user(remark);
  rehearsal.refused_file = for_user(rehearsal.refused_file);
  for (const std::string& file : exchange.run->transcript.rehearsal.opened_files)
    rehearsal.opened_files.push_back(for_user(file));
  return rehearsal;
}

}  // namespace archreg
