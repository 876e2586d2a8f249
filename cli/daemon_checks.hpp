#pragma once

#include "cli/invocation.hpp"
#include "model/candidate.hpp"

namespace archreg {

bool daemon_keeps_warm(const Invocation& call);

// The daemon's answer on each model, which it rehearses if it has a skeleton. One that cannot be
// sent gets {"schema", "error"}. Throws Error.
std::vector<Json> answers_of_daemon(const Invocation& call, const CheckOptions& options,
                                    const Allowances& allowances,
                                    const std::vector<Candidate>& candidates, const Strings& names);

}  // namespace archreg
