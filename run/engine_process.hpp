#pragma once

#include "diagnosis/log/check_line.hpp"
#include "diagnosis/protocol/request.hpp"
#include "run/run_diagnosis.hpp"

namespace archreg {

// The process that is itself the engine's launch. Null if the tracer saw none fail, or several that
// differ, since the cause may then be of either.
const Ending* failed_engine(const Observation& seen, const Manifests& adapters);

// What a shell like archreg's own must be given to start the engine as it ran: the variables of
// --env, and those of the engine and its libraries that a wrapper changed. A secret's value is
// masked, since these become arguments.
VariableChanges added_variables(const WatchedRun& run, const Manifest& engine,
                                const Environment& engines_own);

}  // namespace archreg
