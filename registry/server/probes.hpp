#pragma once

#include "config/settings.hpp"
#include "registry/catalog/catalog.hpp"
#include "registry/server/http.hpp"

namespace archreg {

// Probes in the form of Kubernetes' own: named checks, ?verbose and ?exclude=. They read state,
// never inspect, and hold no evidence, since anyone may call them. `settled` is null until every
// plugin has had a verdict.
HttpResponse liveness(const HttpRequest& request);
HttpResponse readiness(const HttpRequest& request, const Catalog* settled,
                       const Settings& settings);

// "ready", or "not ready: " and why.
std::string readiness_in_words(const Catalog* settled, const Settings& settings);

}  // namespace archreg
