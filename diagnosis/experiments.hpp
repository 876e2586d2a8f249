#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "diagnosis/protocol/exchange.hpp"
#include "diagnosis/suspects.hpp"

namespace archreg {

struct Experiments {
  Suspects guilty;  // The smallest set whose removal mends the failure; empty unless proven.
  std::optional<Exchange> passing;
  int failures_with = 0;
  int passes_without = 0;

  Suspects cleared;  // It fails in the same way without these.
  bool is_flaky = false;
  bool ran_out_of_time = false;
  Strings log;
};

// Makes the failed request again in another environment, for at most so many seconds. It gives
// nothing if the run told nothing, as when the time cut it short.
using Rerun = std::function<std::optional<Exchange>(const Environment&, double seconds)>;

// Looks for what in `environment` causes `failure`, within `budget` seconds.
Experiments experiment(const Exchange& failure, const Environment& environment,
                       const std::vector<Suspects>& groups, const Rerun& rerun, double budget);

}  // namespace archreg
