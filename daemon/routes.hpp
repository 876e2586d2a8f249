#pragma once

#include <memory>

#include "daemon/http.hpp"
#include "daemon/reply_cache.hpp"
#include "daemon/service.hpp"
#include "model/model.hpp"

namespace archreg {

// Turns requests into replies, from memory. For one thread.
class Routes {
 public:
  explicit Routes(Service& service) : service_(service) {}

  HttpResponse handle(const HttpRequest& request);

 private:
  struct Route;
  static const Route* find_route(std::string_view path);
  HttpResponse dispatch(const HttpRequest& request, const Route* route);

  HttpResponse architecture(const HttpRequest& request);
  HttpResponse architectures(const HttpRequest& request);
  HttpResponse plugins(const HttpRequest& request);
  HttpResponse check(const HttpRequest& request);
  // With allowances, a verdict is wanted although nothing is rehearsed.
  HttpResponse by_name(const Model& model, const Question& terms,
                       const std::optional<Allowances>& allowances);
  HttpResponse check_outcome(const HttpRequest& request);
  HttpResponse rescan(const HttpRequest& request);
  HttpResponse start_profile(const HttpRequest& request);
  HttpResponse stop_profile(const HttpRequest& request);
  HttpResponse live(const HttpRequest& request);
  HttpResponse ready(const HttpRequest& request);
  HttpResponse metrics(const HttpRequest& request);
  HttpResponse version(const HttpRequest& request);
  HttpResponse page(const HttpRequest& request);

  HttpResponse not_yet(const PluginState* plugin);
  void note_interest(const Answer& answer);
  HttpResponse answered(std::string_view document, const LiveCatalog::View& view);
  const std::string& time_text(std::int64_t nanoseconds);

  Service& service_;
  ReplyCache replies_;
  std::pair<std::int64_t, std::string> last_time_{-1, ""};
};

}  // namespace archreg
