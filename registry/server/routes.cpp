#include "registry/server/routes.hpp"

#include <fmt/chrono.h>

#include <array>
#include <nlohmann/json.hpp>

#include "registry/catalog/answer_json.hpp"
#include "registry/server/probes.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

constexpr std::string_view architecture_path = "/v1/architectures/";

Response answered(Json document, const LiveCatalog::View& view) {
  const std::int64_t milliseconds = view.validated_at / 1'000'000;
  document["validated_at"] =
      fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
  return {.body = json_text(document) + "\n"};
}

}  // namespace

struct Routes::Route {
  std::string_view method;
  std::string_view path;
  RouteKind kind;
  Response (Routes::*handler)(const Request&);
};

const Routes::Route* Routes::find_route(std::string_view path) {
  using enum RouteKind;
  static constexpr std::array table{
      Route{"GET", architecture_path, answer, &Routes::architecture},
      Route{"GET", "/v1/architectures", answer, &Routes::architectures},
      Route{"GET", "/v1/plugins", answer, &Routes::plugins},
      Route{"POST", "/v1/rescan", control, &Routes::rescan},
      Route{"GET", "/livez", probe, &Routes::live},
      Route{"GET", "/readyz", probe, &Routes::ready},
      Route{"GET", "/health", probe, &Routes::ready},
      Route{"GET", "/version", answer, &Routes::version},
  };
  if (path.starts_with(architecture_path)) path = architecture_path;
  const auto* found = std::ranges::find(table, path, &Route::path);
  return found != table.end() ? found : nullptr;
}

Routes::Routes(std::shared_ptr<Registry> registry)
    : registry_(std::move(registry)), access_(registry_->settings()), catalog_(registry_) {}

Response Routes::handle(const Request& request) {
  const Route* route = find_route(request.path());
  if (auto refusal = access_.refusal(request, route != nullptr ? route->kind : RouteKind::answer)) {
    return std::move(*refusal);
  }
  if (route == nullptr) return problem(404, "there is no such route");
  if (request.method != route->method && !(request.method == "HEAD" && route->method == "GET")) {
    Response response = problem(405, fmt::format("this route takes {}", route->method));
    response.headers.emplace_back("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
    return response;
  }
  try {
    return (this->*route->handler)(request);
  } catch (const UsageError& error) {
    return problem(400, error.what());
  } catch (const std::exception& error) {
    return problem(500, error.what());
  }
}

Response Routes::not_yet(const PluginState* plugin) const {
  Json extra{{"phase", "queued"}, {"plugin", nullptr}};
  std::string detail = "looking for plugins";
  if (plugin != nullptr) {
    const std::string& id = plugin->plugin.id;
    const LiveCatalog::Activity activity = catalog_.activity(id);
    if (!activity.trouble.empty()) return problem(500, activity.trouble);
    extra = {{"phase", activity.phase}, {"plugin", id}};
    detail = fmt::format("inspecting {}: {}", id, activity.phase);
  }
  Response response = problem(503, detail, extra);
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

Response Routes::architecture(const Request& request) {
  const Parameters parameters(request, {"plugin", "require"});
  const Question question{decode_or_refuse(request.path().substr(architecture_path.size())),
                          parameters.all("require"), parameters.last("plugin")};
  const LiveCatalog::View view = catalog_.view();
  if (!view.current) return not_yet(nullptr);
  const Answer answer = view.current->answer(question);
  if (answer.waiting_for != nullptr) {
    catalog_.want(*answer.waiting_for, question.architecture);
    return not_yet(answer.waiting_for);
  }
  for (const Result& result : answer.results) {
    if (result.diagnosis) catalog_.want(*result.source, question.architecture);
  }
  return answered(answer_json(answer), view);
}

Response Routes::architectures(const Request& request) {
  const std::string id = Parameters(request, {"plugin"}).last("plugin");
  const LiveCatalog::View view = catalog_.view();
  if (!view.current) return not_yet(nullptr);
  for (const PluginState& state : view.current->plugins()) {
    if (state.is_pending && (id.empty() || state.plugin.id == id)) return not_yet(&state);
  }
  return answered(list_json(*view.current, id), view);
}

Response Routes::plugins(const Request& request) {
  const std::string id = Parameters(request, {"plugin"}).last("plugin");
  const LiveCatalog::View view = catalog_.view();
  if (!view.current) return not_yet(nullptr);
  if (!id.empty()) view.current->plugin(id);
  return answered(plugins_json(*view.current, id), view);
}

Response Routes::rescan(const Request&) {
  catalog_.rescan();
  return {202, json_text({{"schema", json_schema}, {"rescan", "started"}}) + "\n"};
}

Response Routes::live(const Request& request) { return liveness(request); }

Response Routes::ready(const Request& request) {
  return readiness(request, catalog_.view(), registry_->settings());
}

Response Routes::version(const Request&) {
  return {.body = json_text({{"schema", json_schema}, {"version", ARCHREG_VERSION}}) + "\n"};
}

}  // namespace archreg
