// Feeds a search with rehearsals until it is over, or its time is.
#pragma once

#include <functional>
#include <stop_token>

#include "check/search/trial.hpp"

namespace archreg {

using NextAttempts = std::function<std::vector<LaunchAttempt>(const Trials&)>;
// One trial for each attempt. It throws Error once it is told to stop.
using TryOut = std::function<Trials(const std::vector<LaunchAttempt>&, const std::stop_token&)>;

// A round that `seconds` cut short adds nothing. Throws Error if `stop` is requested.
void run_rounds(Trials& trials, const NextAttempts& next, const TryOut& try_out, double seconds,
                const std::stop_token& stop);

}  // namespace archreg
