#pragma once

#include "daemon/http.hpp"
#include "daemon/requirement_state.hpp"
#include "registry/catalog/catalog.hpp"

namespace archreg {

// One HTML page with no script and no outside asset. `catalog` is null before the plugins have been
// found; `readiness` is the probe's verdict in words.
HttpResponse status_page(const HttpRequest& request, const Catalog* catalog,
                         const RequirementStates& required, const std::string& readiness,
                         const std::string& validated_at);

}  // namespace archreg
