// What the searches are functions of: launches that were rehearsed, and their verdicts.
#pragma once

#include <deque>

#include "check/verdict.hpp"
#include "diagnosis/protocol/request.hpp"

namespace archreg {

// A launch of the model in hand.
struct LaunchAttempt {
  Strings arguments;
  VariableChanges variables;
  std::optional<Gpu> gpu;

  bool operator==(const LaunchAttempt&) const = default;
};

struct Trial {
  LaunchAttempt attempt;
  Verdict verdict;
  Rehearsal rehearsal;  // This is blank if the engine did not get so far as to rehearse.

  // What keeps the launch from being handed over. A close call does, even if it is allowed.
  const Diagnosis* fault() const;
  bool is_sound() const { return verdict.kind == Verdict::Kind::starts && fault() == nullptr; }
  bool lacks_memory() const;
  bool fails_like(const Trial& other) const;
};

// Adding to it moves no trial.
using Trials = std::deque<Trial>;

// Null if it has not been tried.
const Trial* find_trial(const Trials& trials, const LaunchAttempt& attempt);

}  // namespace archreg
