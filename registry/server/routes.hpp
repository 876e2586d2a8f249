#pragma once

#include <memory>

#include "registry/server/access.hpp"
#include "registry/server/http.hpp"
#include "registry/server/live_catalog.hpp"

namespace archreg {

// Turns requests into replies, from memory. For one thread.
class Routes {
 public:
  explicit Routes(std::shared_ptr<Registry> registry);

  Response handle(const Request& request);

 private:
  struct Route;
  static const Route* find_route(std::string_view path);

  Response architecture(const Request& request);
  Response architectures(const Request& request);
  Response plugins(const Request& request);
  Response rescan(const Request& request);
  Response live(const Request& request);
  Response ready(const Request& request);
  Response version(const Request& request);

  Response not_yet(const PluginState* plugin) const;

  std::shared_ptr<Registry> registry_;
  Access access_;
  LiveCatalog catalog_;
};

}  // namespace archreg
