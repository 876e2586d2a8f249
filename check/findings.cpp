#include "check/findings.hpp"

#include "check/memory.hpp"
#include "check/names.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_among(Cause cause, std::initializer_list<Cause> causes) {
  return std::ranges::find(causes, cause) != causes.end();
}

// An engine says only that it cannot read a file. archreg's own readers can often say why.
std::optional<Diagnosis> flaw_behind_refusal(const Rehearsal& rehearsal, const Model& model) {
  const Diagnosis& refusal = rehearsal.refusal.value();
  if (!is_among(refusal.cause,
                {Cause::incomplete_model, Cause::invalid_model, Cause::python_error,
                 Cause::plugin_error, Cause::invalid_tokenizer, Cause::invalid_config})) {
    return std::nullopt;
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
  if (!reason) return reason;
  reason->facts.insert(refusal.facts.begin(), refusal.facts.end());
  reason->phase = refusal.phase;
  return reason;
}

bool is_own_limit(const std::optional<Diagnosis>& diagnosis) {
  return diagnosis &&
         (is_passing_trouble(diagnosis->cause) || diagnosis->cause == Cause::not_judged ||
          diagnosis->facts.contains("unrecognised_engine"));
}

// An adapter that no longer fits its engine fails in these ways too.
bool is_vague(const std::optional<Diagnosis>& diagnosis) {
  return diagnosis &&
         is_among(diagnosis->cause, {Cause::python_error, Cause::plugin_error, Cause::unknown});
}

// The answer about the name says more where the engine refuses just that name, or broke over it.
bool name_explains(const Result& name, const Rehearsal& rehearsal) {
  if (name.status == Status::supported || rehearsal.has_passed(Stage::build) ||
      lacks_capability(name) || is_own_limit(name.diagnosis)) {
    return false;
  }
  const Cause refusal = rehearsal.refusal.value().cause;
  if (!name.diagnosis) return refusal == Cause::unknown_architecture;
  return name.status != Status::undetermined ||
         is_among(refusal, {Cause::remote_code, Cause::unknown_architecture});
}

// A stage that passing trouble cut short is archreg's limit too, though nothing broke.
std::optional<Diagnosis> own_limit_of(const Rehearsal& rehearsal) {
  const auto* stage = std::ranges::find_if(rehearsal.stages, &StageOutcome::is_interrupted);
  if (rehearsal.breakage || stage == rehearsal.stages.end()) return rehearsal.breakage;
  return Diagnosis{.cause = Cause::not_judged,
                   .summary = "The rehearsal was interrupted: " + stage->reason + ".",
                   .remedy = "Fix that, and check again."};
}

Objection objection_from(Diagnosis diagnosis) {
  const Status status = diagnosis.status();
  return {status, std::move(diagnosis)};
}

Objection objection_from_refusal(const Rehearsal& rehearsal, const Result& name,
                                 const Model& model) {
  if (name_explains(name, rehearsal)) {
    Objection objection{name.status, name.diagnosis};
    if (name.diagnosis && name.diagnosis->cause == Cause::remote_code)
      objection.diagnosis->remedy += " To rehearse that code, give archreg --trust-remote-code.";
    return objection;
  }
  Diagnosis diagnosis = flaw_behind_refusal(rehearsal, model).value_or(*rehearsal.refusal);
  if (diagnosis.cause == Cause::unknown_architecture) diagnosis.cause = Cause::unsupported_feature;
  if (diagnosis.cause == Cause::remote_code) name_absent_code(model, diagnosis);
  return objection_from(std::move(diagnosis));
}

void add_name(const Result& name, Findings& findings) {
  if (name.status == Status::supported) {
    if (name.diagnosis) findings.warnings.push_back(*name.diagnosis);
  } else if (!findings.is_about_name && is_own_limit(name.diagnosis)) {
    if (!findings.own_limit) findings.own_limit = name.diagnosis;
  } else if (findings.own_limit && !lacks_capability(name) &&
             (name.status != Status::failed || is_vague(name.diagnosis))) {
    // Engines build models that their lists deny, and this one never got to try.
    findings.objections.push_back({Status::undetermined, findings.own_limit});
  } else {
    findings.objections.push_back({name.status, name.diagnosis});
  }
}

// A broken file stands against every engine that has not itself read the files of that stage.
void add_flaws(const Model& model, const Rehearsal* rehearsal, Findings& findings) {
  for (const Flaw& flaw : model.flaws) {
    if (flaw.is_fatal && (rehearsal == nullptr || !rehearsal->has_passed(flaw.stage)))
      findings.objections.push_back(objection_from(flaw.diagnosis));
  }
}

void add_memory(const Rehearsal& rehearsal, const RehearsalTerms& terms, Findings& findings) {
  auto diagnosis = check_memory(rehearsal, terms);
  if (!diagnosis) return;
  if (diagnosis->cause == Cause::not_judged) {
    const bool is_judged =
        std::ranges::count(rehearsal.stages, StageState::not_judged, &StageOutcome::state) == 0;
    if (is_judged && !findings.own_limit) findings.own_limit = std::move(diagnosis);
  } else if (diagnosis->is_warning) {
    findings.warnings.push_back(std::move(*diagnosis));
  } else {
    findings.objections.push_back(objection_from(std::move(*diagnosis)));
  }
}

void add_doubts(const Rehearsal& rehearsal, const RehearsalTerms& terms, Findings& findings) {
  const bool had_gpu = !rehearsal.gpu.name.empty();
  if (!terms.gpu && terms.is_given_gpu == !had_gpu && !rehearsal.refusal) {
    findings.warnings.insert(
        findings.warnings.begin(),
        {.cause = Cause::no_device,
         .summary =
             had_gpu ? "The file gives the launch no GPU, and this build of the engine needs one."
                     : "The launch asks for a GPU of no named type, and was rehearsed on a CPU.",
         .remedy =
             had_gpu ? "Give it one there. If it gets one by other means, name that with --device."
                     : "Name the GPU with --device.",
         .is_warning = true});
  }
  if (terms.version_doubt.empty()) return;
  findings.other_version = {.cause = Cause::not_judged,
                            .summary = terms.version_doubt,
                            .remedy = "Only the launch's own version can prove that it starts."};
}

}  // namespace

Findings findings_of_name(const Result& name, const Model& model, bool is_about_name) {
  Findings findings{is_about_name};
  add_name(name, findings);
  add_flaws(model, nullptr, findings);
  return findings;
}

Findings findings_of_rehearsal(const Rehearsal& rehearsal, const Result& name, const Model& model,
                               const RehearsalTerms& terms) {
  Findings findings{.stages = rehearsal.stages,
                    .own_limit = own_limit_of(rehearsal),
                    .warnings = rehearsal.warnings,
                    .close_call = rehearsal.close_call};
  if (model.lone_config) findings.unasked.insert(Allowance::absent_files);
  if (model.lone_config && !terms.describe_launch()) findings.unasked.insert(Allowance::not_judged);
  if (rehearsal.refusal) {
    const Objection& objection =
        findings.objections.emplace_back(objection_from_refusal(rehearsal, name, model));
    // The engine stopped for want of something that a real launch may have, such as trust.
    if (objection.status == Status::undetermined) findings.stages.reset();
  } else {
    add_name(name, findings);
    if (!rehearsal.has(Stage::memory)) add_memory(rehearsal, terms, findings);
  }
  add_flaws(model, &rehearsal, findings);
  add_doubts(rehearsal, terms, findings);
  return findings;
}

void add_values(const ValueReport& values, Findings& findings) {
  findings.warnings.insert(findings.warnings.end(), values.faults.begin(), values.faults.end());
  findings.unread_values = values.limit;
}

void excuse_withheld_file(const Model& model, Rehearsal& rehearsal) {
  if (!rehearsal.refusal) return;
  const Diagnosis& refusal = *rehearsal.refusal;
  const std::string words =
      refusal.summary + join(value_of<Strings>(refusal.facts, "exception_chain"), "\n");
  const auto file = std::ranges::find_if(model.withheld_files, [&](const std::string& path) {
    return contains_any(words, {"/" + path + "'", "/" + path + ":"});
  });
  if (file == model.withheld_files.end()) return;
  const std::string reason = "a skeleton that is saved or sent does not hold " + *file;
  rehearsal.withdraw_blame(
      {.cause = Cause::not_judged,
       .culprit = *file,
       .summary = "The engine reads a file that it was not given: " + reason + ".",
       .remedy = "Check the model's own folder, without --server."},
      reason);
}

bool needs_control(const Rehearsal& rehearsal, const Result& name, const Model& model) {
  const auto& refusal = rehearsal.refusal;
  if (!refusal) return rehearsal[Stage::weights].state == StageState::warned;
  if (refusal->facts.contains("shortage")) return false;
  if (name_explains(name, rehearsal)) return is_vague(name.diagnosis);
  return !refusal->proven && !refusal->is_known_error && !flaw_behind_refusal(rehearsal, model);
}

}  // namespace archreg
