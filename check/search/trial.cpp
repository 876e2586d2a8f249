#include "check/search/trial.hpp"

namespace archreg {

const Diagnosis* Trial::fault() const {
  if (verdict.kind != Verdict::Kind::starts)
    return verdict.diagnosis ? &*verdict.diagnosis : nullptr;
  if (rehearsal.close_call) return &*rehearsal.close_call;
  const auto shortage = std::ranges::find(verdict.warnings, Cause::too_large, &Diagnosis::cause);
  return shortage != verdict.warnings.end() ? &*shortage : nullptr;
}

bool Trial::lacks_memory() const {
  const Diagnosis* diagnosis = fault();
  return diagnosis != nullptr &&
         (diagnosis->cause == Cause::too_large || diagnosis->facts.contains("available_bytes"));
}

bool Trial::fails_like(const Trial& other) const {
  const Diagnosis* first = fault();
  const Diagnosis* second = other.fault();
  if (first == nullptr || second == nullptr)
    return first == second && verdict.kind == other.verdict.kind;
  // This host's free memory is among the figures, and moves by itself.
  if (lacks_memory() && other.lacks_memory() && rehearsal.memory != other.rehearsal.memory)
    return false;
  return first->cause == second->cause && first->culprit == second->culprit &&
         (first->summary == second->summary || lacks_memory());
}

const Trial* find_trial(const Trials& trials, const LaunchAttempt& attempt) {
  const auto found = std::ranges::find(trials, attempt, &Trial::attempt);
  return found != trials.end() ? &*found : nullptr;
}

}  // namespace archreg
