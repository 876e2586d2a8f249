#pragma once

#include "cli/invocation.hpp"
#include "model/candidate.hpp"

namespace archreg {

bool daemon_keeps_warm(const Invocation& call);

// The daemon's verdict on each model: from a rehearsal if it has a skeleton, and otherwise by its
// architecture's name. One that cannot be sent gets {"schema", "error"}. Throws Error.
std::vector<Json> verdicts_of_daemon(const Invocation& call, const CheckOptions& options,
                                     std::vector<Candidate> candidates);

}  // namespace archreg
