#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"
#include "support/strings.hpp"

namespace archreg {

enum class Transport { unix_socket, loopback, network };

// Its views last until the response has been made.
struct HttpRequest {
  Transport transport = Transport::unix_socket;
  std::string_view method;
  std::string_view target;
  std::string_view host;
  std::string_view origin;
  std::string_view authorization;
  std::string_view body;

  std::string_view path() const { return target.substr(0, target.find('?')); }
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string_view, std::string>> headers;

  // If this is set, the rest is not. The server runs it on another thread, so that probes do not
  // wait, and then makes the real response on its own. Neither step may throw.
  std::function<std::function<HttpResponse()>()> slow_part;
};

// An RFC 9457 problem document, with any members of `extra`.
HttpResponse problem(unsigned status, std::string_view detail);
HttpResponse problem(unsigned status, std::string_view detail, const Json& extra);
std::string_view reason_phrase(unsigned status);

// A request's query string.
class Parameters {
 public:
  // Throws UsageError for bad encoding, and for a name that is not `allowed`: a misspelt
  // "require" must not pass as a yes.
  Parameters(const HttpRequest& request, std::initializer_list<std::string_view> allowed);

  Strings all(std::string_view name) const;
  std::string last(std::string_view name) const;  // Empty if there is none.

 private:
  std::vector<std::pair<std::string, std::string>> pairs_;
};

std::string decode_or_refuse(std::string_view text);  // Throws UsageError.

}  // namespace archreg
