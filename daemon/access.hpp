#pragma once

#include <optional>
#include <string>

#include "config/settings.hpp"
#include "daemon/http.hpp"

namespace archreg {

enum class RouteKind { probe, answer, control };

// Who may use which route. The Unix socket's own permissions are its only rule.
class Access {
 public:
  explicit Access(const Settings& settings);  // Throws UsageError for a bad token file.

  // Nothing if the request may go on.
  std::optional<HttpResponse> refusal(const HttpRequest& request, RouteKind kind) const;

 private:
  bool has_token(const HttpRequest& request) const;
  bool is_known_host(std::string_view host) const;

  std::string token_;
  Strings hosts_;
};

}  // namespace archreg
