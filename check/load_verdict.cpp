#include "check/load_verdict.hpp"

#include "check/memory.hpp"
#include "check/names.hpp"
#include "registry/catalog/requirements.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_among(Cause cause, std::initializer_list<Cause> causes) {
  return std::ranges::find(causes, cause) != causes.end();
}

// An engine says only that it cannot read a file. archreg's own readers can often say why.
Diagnosis explained_refusal(const Rehearsal& rehearsal, Diagnosis refusal, const Model& model) {
  if (!is_among(refusal.cause,
                {Cause::incomplete_model, Cause::invalid_model, Cause::python_error,
                 Cause::plugin_error, Cause::invalid_tokenizer, Cause::invalid_config})) {
    return refusal;
  }
  std::optional<Diagnosis> reason = problem_of_weights_file(rehearsal.refused_file);
  for (const Flaw& flaw : model.flaws) {
    // An error that no table knows may have nothing to do with any file.
    const bool is_about_it =
        is_among(refusal.cause, {Cause::python_error, Cause::plugin_error})
            ? contains(refusal.summary, file_name(flaw.diagnosis.culprit))
            : flaw.stage != Stage::weights || refusal.cause != Cause::invalid_config;
    if (!reason && is_about_it && rehearsal[flaw.stage].state == StageState::failed &&
        !refusal.facts.contains("part")) {
      reason = flaw.diagnosis;
    }
  }
  if (!reason) return refusal;
  reason->facts.merge(refusal.facts);
  reason->phase = refusal.phase;
  return *reason;
}

// The answer about the name says more where the engine refuses just that name, or broke over it.
bool name_explains(const Result& result, const Diagnosis& refusal) {
  if (result.status == Status::supported) return false;
  if (!result.diagnosis) return refusal.cause == Cause::unknown_architecture;
  const Cause cause = result.diagnosis->cause;
  if (cause == Cause::remote_code) {
    return is_among(refusal.cause, {Cause::remote_code, Cause::unknown_architecture});
  }
  return cause != Cause::missing_capability;
}

void take_refusal(const Rehearsal& rehearsal, const Diagnosis& refusal, const Model& model,
                  Result& result) {
  if (name_explains(result, refusal)) {
    if (!result.diagnosis || result.diagnosis->cause != Cause::remote_code) return;
    result.diagnosis->remedy += " To rehearse that code, give archreg --trust-remote-code.";
    return;
  }
  result.diagnosis = explained_refusal(rehearsal, refusal, model);
  if (refusal.cause == Cause::unknown_architecture)
    result.diagnosis->cause = Cause::unsupported_feature;
  if (refusal.cause == Cause::remote_code) name_absent_code(model, *result.diagnosis);
  result.status = result.diagnosis->status();
}

// The engine has built the model, so it has code for it, whatever its lists of names say.
void take_built_model(const Rehearsal& rehearsal, Question question, Result& result) {
  const bool lacks_capability =
      result.diagnosis && result.diagnosis->cause == Cause::missing_capability;
  if (result.status == Status::supported || lacks_capability) return;
  static const Architecture undescribed;
  const Architecture* built = result.source->inspection->find(Describe{rehearsal.architecture});
  const bool is_described = built != nullptr && built->is_provided && !built->failure;
  result.architecture = is_described ? built : &undescribed;
  result.status = Status::supported;
  result.diagnosis.reset();
  if (result.asked_as.empty()) result.asked_as = rehearsal.architecture;
  question.architecture = result.asked_as;
  apply_requirements(question, result);
}

void take_rehearsal(Rehearsal rehearsal, const Model& model, const Question& question,
                    const RehearsalTerms& terms, Result& result) {
  if (rehearsal.refusal) {
    take_refusal(rehearsal, *rehearsal.refusal, model, result);
  } else if (rehearsal.breakage && result.status != Status::failed) {
    result.status = Status::undetermined;
    result.diagnosis = rehearsal.breakage;
  } else if (rehearsal.has_passed(Stage::build)) {
    take_built_model(rehearsal, question, result);
  }
  auto excess = result.status == Status::supported ? check_memory(rehearsal, terms) : std::nullopt;
  auto& warnings = rehearsal.warnings;
  if (excess && !excess->is_warning) {
    result.status = excess->status();
    result.diagnosis = std::move(excess);
  } else if (result.status == Status::supported) {
    // That a GPU was assumed is the mildest of warnings.
    const auto place = [&] {
      return std::ranges::find(warnings, Cause::no_device, &Diagnosis::cause);
    };
    if (excess) warnings.insert(place(), std::move(*excess));
    if (result.diagnosis) warnings.insert(place(), *result.diagnosis);
    if (!warnings.empty()) result.diagnosis = warnings.front();
  }
  result.rehearsal = std::make_shared<const Rehearsal>(std::move(rehearsal));
}

// A broken file stands against every engine that has not itself read the files of that stage.
void take_flaws(const Model& model, Result& result) {
  for (const Flaw& flaw : model.flaws) {
    if (!flaw.is_fatal || result.status != Status::supported ||
        (result.rehearsal && result.rehearsal->has_passed(flaw.stage))) {
      continue;
    }
    result.status = flaw.diagnosis.status();
    result.diagnosis = flaw.diagnosis;
  }
}

}  // namespace

void apply_rehearsals(const Rehearsals& rehearsals, const Model& model, const Question& question,
                      const RehearsalTerms& terms, Answer& answer) {
  bool has_changed = false;
  for (Result& result : answer.results) {
    const auto outcome = [&] {
      const auto& diagnosis = result.diagnosis;
      return std::pair(result.status, diagnosis ? diagnosis->summary + diagnosis->remedy : "");
    };
    const auto before = outcome();
    if (const auto found = rehearsals.find(result.source->plugin.id); found != rehearsals.end()) {
      take_rehearsal(found->second, model, question, terms, result);
    }
    take_flaws(model, result);
    has_changed = has_changed || outcome() != before;
  }
  if (!has_changed) return;
  std::ranges::stable_sort(answer.results, {}, [](const Result& result) {
    return std::pair(result.status, result.rehearsal == nullptr);
  });
  const Result& best = answer.results.front();
  answer.status = best.status;
  answer.diagnosis = best.diagnosis;
  if (!best.asked_as.empty()) answer.architecture = best.asked_as;
  if (best.status == Status::supported) answer.suggestions.clear();
}

}  // namespace archreg
