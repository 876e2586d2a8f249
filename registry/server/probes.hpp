#pragma once

#include "registry/server/http.hpp"
#include "registry/server/live_catalog.hpp"

namespace archreg {

// Probes in the form of Kubernetes' own: named checks, ?verbose and ?exclude=. They read state,
// never inspect, and hold no evidence, since anyone may call them.
Response liveness(const Request& request);
Response readiness(const Request& request, const LiveCatalog::View& view, const Settings& settings);

}  // namespace archreg
