#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diagnosis/cause.hpp"
#include "diagnosis/protocol/observation.hpp"
#include "diagnosis/protocol/transcript.hpp"
#include "diagnosis/protocol/value.hpp"
#include "support/json.hpp"

namespace archreg {

// Cause, culprit and remedy, with the evidence that they were drawn from.
struct Diagnosis {
  Cause cause = Cause::unknown;
  std::string culprit;  // The thing to act on; empty if the evidence names none.
  std::string summary;
  std::string remedy;
  Values facts;

  bool proven = false;  // An experiment bore it out.
  bool is_warning = false;
  std::optional<Phase> phase;
  std::string launch_phase;  // A launch has phases of its own.
  Stack backtrace;
  std::vector<ThreadStack> other_threads;
  bool is_known_error = false;  // A row of the engine's table has these very words.
  Strings tries;                // That row's changes to the launch, for the search to rehearse.

  Status status() const { return row_of(cause).status; }

  // Passes every text in it through `change`.
  void rewrite(const std::function<std::string(const std::string&)>& change);
};

// The public form; null for no diagnosis.
Json diagnosis_json(const Diagnosis* diagnosis);

}  // namespace archreg
