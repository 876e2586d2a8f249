#include "check/control.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

bool blames_model(const StageOutcome& stage) {
  return stage.state == StageState::failed || stage.state == StageState::warned;
}

// Nothing if the control vouches for the rehearsal.
std::optional<Diagnosis> trouble_of(const Rehearsal& control, const Rehearsal& rehearsal) {
  if (control.refusal) return control.refusal;
  if (control.breakage) return control.breakage;
  for (const Stage stage : all_stages) {
    if (!blames_model(rehearsal[stage]) || control[stage].state == StageState::passed) continue;
    if (control[stage].state == StageState::warned && !control.warnings.empty())
      return control.warnings.front();
    return Diagnosis{.summary = fmt::format("Its {} stage was not judged: {}.", name_of(stage),
                                            control[stage].reason)};
  }
  return std::nullopt;
}

// A cause in the host, such as a missing library, is the root cause, and keeps its name and fix.
Diagnosis failed_control(Diagnosis trouble, const std::string& engine) {
  const std::string_view section = row_of(trouble.cause).section;
  if (section == model_section || section == row_of(Cause::unknown).section ||
      trouble.cause == Cause::python_error) {
    trouble.cause = Cause::control_failed;
    trouble.culprit = engine;
    trouble.remedy = fmt::format(
        "If {} starts other models here, archreg's adapter does not fit this version: update "
        "archreg. If not, repair its installation.",
        engine);
  }
  trouble.summary = fmt::format(
      "{} also fails on a tiny model that is known to be sound, so this one is not to "
      "blame. With that model: {}",
      engine, trouble.summary);
  return trouble;
}

}  // namespace

Rehearsal held_against_control(Rehearsal rehearsal, const Rehearsal& control,
                               const std::string& engine) {
  auto trouble = trouble_of(control, rehearsal);
  if (!trouble) return rehearsal;
  rehearsal.breakage = failed_control(std::move(*trouble), engine);
  if (rehearsal.refusal) rehearsal.breakage->facts["refusal"] = rehearsal.refusal->summary;
  for (StageOutcome& stage : rehearsal.stages) {
    if (blames_model(stage) || (rehearsal.refusal && stage.state == StageState::skipped))
      stage = {StageState::not_judged, "a sound model fails too"};
  }
  rehearsal.refusal.reset();
  rehearsal.loaded_parameters = rehearsal.all_parameters = 0;
  std::erase_if(rehearsal.warnings,
                [](const Diagnosis& each) { return each.cause == Cause::weights_mismatch; });
  return rehearsal;
}

}  // namespace archreg
