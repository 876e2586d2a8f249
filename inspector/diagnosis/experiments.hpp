#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "inspector/diagnosis/suspects.hpp"
#include "inspector/process/observation.hpp"
#include "inspector/protocol/report.hpp"

namespace archreg {

// One run of a worker.
struct Run {
  Observation observation;
  Report report;

  enum class Health { sound, bad_exit, broken };
  Health health() const;
  bool fails_like(const Run& other) const;
};

struct Experiments {
  Suspects guilty;  // The smallest set whose removal mends the failure; empty unless proven.
  std::optional<Run> passing_run;
  int failures_with = 0;
  int passes_without = 0;

  Suspects cleared;  // It fails in the same way without these.
  bool is_flaky = false;
  bool ran_out_of_time = false;
  Strings log;
};

// Runs the worker in another environment, for at most so many seconds. Nothing if that told
// nothing, as when the time cut it short.
using Rerun = std::function<std::optional<Run>(const Environment&, double seconds)>;

// Looks for what in `environment` causes `failure`, within `budget` seconds.
Experiments experiment(const Run& failure, const Environment& environment,
                       const std::vector<Suspects>& groups, const Rerun& rerun, double budget);

}  // namespace archreg
