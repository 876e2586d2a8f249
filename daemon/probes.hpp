#pragma once

#include "daemon/http.hpp"
#include "daemon/requirement_state.hpp"

namespace archreg {

// Probes in the form of Kubernetes' own: named checks, ?verbose and ?exclude=. They read state,
// never inspect, and hold no evidence, since anyone may call them.
HttpResponse liveness(const HttpRequest& request);
HttpResponse readiness(const HttpRequest& request, const RequirementStates& checks);

// "ready", or "not ready: " and why.
std::string readiness_in_words(const RequirementStates& checks);

}  // namespace archreg
