#pragma once

#include <functional>
#include <vector>

#include "daemon/http.hpp"
#include "daemon/listeners.hpp"

namespace archreg {

struct HttpHandlers {
  std::function<void(const Listener&)> on_listening;           // Signals are being handled by then.
  std::function<HttpResponse(const HttpRequest&)> on_request;  // Must not block.
  std::function<void()> on_tick;                               // Four times a second.
  std::function<void()> on_hangup;                             // SIGHUP.
  std::function<void()> on_stop;                               // SIGTERM or SIGINT.
};

// Serves on this thread until SIGTERM or SIGINT, then finishes the replies under way.
void serve_http(std::vector<Listener> listeners, const HttpHandlers& handlers);

}  // namespace archreg
