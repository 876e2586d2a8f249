#pragma once

#include <memory>

#include "registry/server/http.hpp"
#include "registry/server/reply_cache.hpp"
#include "registry/server/service.hpp"

namespace archreg {

// Turns requests into replies, from memory. For one thread.
class Routes {
 public:
  explicit Routes(Service& service) : service_(service) {}

  Response handle(const Request& request);

 private:
  struct Route;
  static const Route* find_route(std::string_view path);
  Response dispatch(const Request& request, const Route* route);

  Response architecture(const Request& request);
  Response architectures(const Request& request);
  Response plugins(const Request& request);
  Response check(const Request& request);
  Response rescan(const Request& request);
  Response start_profile(const Request& request);
  Response stop_profile(const Request& request);
  Response live(const Request& request);
  Response ready(const Request& request);
  Response metrics(const Request& request);
  Response version(const Request& request);
  Response page(const Request& request);

  Response not_yet(const PluginState* plugin);
  void note_interest(const Answer& answer);
  Response answered(std::string_view document, const LiveCatalog::View& view);
  const std::string& time_text(std::int64_t nanoseconds);

  Service& service_;
  ReplyCache replies_;
  std::pair<std::int64_t, std::string> last_time_{-1, ""};
};

}  // namespace archreg
