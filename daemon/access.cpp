#include "daemon/access.hpp"

#include <arpa/inet.h>

#include "client/daemon_client.hpp"
#include "hashing/hasher.hpp"

namespace archreg {

Access::Access(const Settings& settings)
    : token_(settings.token_file.empty() ? "" : read_token(settings.token_file)),
      hosts_(settings.allowed_hosts) {
  hosts_.emplace_back("localhost");
  if (const auto address = parse_host_and_port(settings.listen)) {
    hosts_.push_back(lower_case(address->host));
  }
}

bool Access::has_token(const HttpRequest& request) const {
  constexpr std::string_view scheme = "bearer ";
  return !token_.empty() && lower_case(request.authorization.substr(0, scheme.size())) == scheme &&
         equal_in_constant_time(trim(request.authorization.substr(scheme.size())), token_);
}

// A web page can reach a local port only under a name that its author controls, never an address.
bool Access::is_known_host(std::string_view host) const {
  auto address = parse_host_and_port(host);
  if (!address) address = parse_host_and_port(std::string(host) + ":80");
  if (!address) return false;
  in6_addr ignored{};
  return inet_pton(AF_INET, address->host.c_str(), &ignored) == 1 ||
         inet_pton(AF_INET6, address->host.c_str(), &ignored) == 1 ||
         has(hosts_, lower_case(address->host));
}

std::optional<HttpResponse> Access::refusal(const HttpRequest& request, RouteKind kind) const {
  if (request.transport == Transport::unix_socket) return std::nullopt;
  // Load balancers' health checks often send no Host; browsers always do.
  if (!request.host.empty() && !is_known_host(request.host)) {
    return problem(403, "the Host header names another server; allow it with --allowed-host");
  }
  const std::string host(request.host);
  if (!request.origin.empty() && request.origin != "http://" + host &&
      request.origin != "https://" + host) {
    return problem(403, "requests from other sites' pages are refused");
  }
  const bool needs_token = kind == RouteKind::control ||
                           (kind == RouteKind::answer && request.transport == Transport::network);
  if (!needs_token || has_token(request)) return std::nullopt;
  HttpResponse response =
      problem(401, token_.empty() ? "this route needs a token, and the daemon has no --token-file"
                                  : "this route needs the daemon's bearer token");
  response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

}  // namespace archreg
