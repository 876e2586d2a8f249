#pragma once

#include <string>
#include <vector>

#include "inspector/process/observation.hpp"
#include "inspector/protocol/report.hpp"
#include "inspector/protocol/value.hpp"
#include "support/json.hpp"

namespace archreg {

// Cause, culprit and remedy, with the evidence that they were drawn from.
struct Diagnosis {
  std::string cause;    // One of those in docs/causes.md.
  std::string culprit;  // The thing to act on; empty if the evidence names none.
  std::string summary;
  std::string remedy;
  Values facts;

  bool proven = false;  // By experiment.
  bool is_warning = false;
  std::optional<Phase> phase;
  Stack backtrace;
  std::vector<ThreadStack> other_threads;
};

// The public form; null for no diagnosis.
Json diagnosis_json(const Diagnosis* diagnosis);

}  // namespace archreg
