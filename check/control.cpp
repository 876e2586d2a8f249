#include "check/control.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

// Nothing if the control vouches for the rehearsal.
std::optional<Diagnosis> trouble_of(const Rehearsal& control, const Rehearsal& rehearsal) {
  // A device may be too small even for the control, which casts no doubt on the other stages.
  const bool lacks_room = control.refusal && control.refusal->cause == Cause::too_large &&
                          control[Stage::memory].state == StageState::failed;
  if (lacks_room && rehearsal.refusal && rehearsal.refusal->cause == Cause::too_large)
    return std::nullopt;
  if (control.refusal && (!lacks_room || rehearsal[Stage::memory].blames_model()))
    return control.refusal;
  if (control.breakage) return control.breakage;
  for (const Stage stage : all_stages) {
    if (!rehearsal[stage].blames_model() || control[stage].state == StageState::passed) continue;
    if (control[stage].state == StageState::warned && !control.warnings.empty())
      return control.warnings.front();
    return Diagnosis{.summary = fmt::format("Its {} stage was not judged: {}.", name_of(stage),
                                            control[stage].reason)};
  }
  return std::nullopt;
}

}  // namespace

Strings engine_variables(const Manifest& engine, const Environment& environment) {
  const std::string prefix = engine.variable_prefix();
  Strings names;
  for (const auto& [name, value] : environment) {
    if (name.starts_with(prefix)) names.push_back(name);
  }
  return names;
}

bool vouches_for(const Rehearsal& control, const Rehearsal& rehearsal) {
  return !trouble_of(control, rehearsal);
}

// A cause in the host, such as a missing library, is the root cause, and keeps its name and fix.
Diagnosis failed_control(const Rehearsal& control, const Rehearsal& rehearsal,
                         const std::string& engine) {
  Diagnosis trouble = trouble_of(control, rehearsal).value();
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

}  // namespace archreg
