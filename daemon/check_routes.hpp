#pragma once

// The routes by which a client has a model rehearsed. `checks` is null if no engine is kept warm.

#include "daemon/check_queue.hpp"
#include "daemon/http.hpp"

namespace archreg {

inline constexpr std::string_view check_outcome_path = "/v1/checks/";

// These two throw UsageError.
bool asks_for_rehearsal(const HttpRequest& request);
Allowances allowances_in(const Parameters& parameters);
HttpResponse submit_check(const HttpRequest& request, CheckQueue* checks);

HttpResponse outcome_of_check(const HttpRequest& request, const CheckQueue* checks);

}  // namespace archreg
