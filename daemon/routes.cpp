#include "daemon/routes.hpp"

#include <fmt/format.h>

#include <array>
#include <future>
#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "check/names.hpp"
#include "daemon/check_routes.hpp"
#include "daemon/log.hpp"
#include "daemon/probes.hpp"
#include "daemon/status_page.hpp"
#include "registry/catalog/answer_json.hpp"
#include "support/error.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_quick_body = 128 << 10;
constexpr std::string_view architecture_path = "/v1/architectures/";
constexpr std::string_view architecture_route = "/v1/architectures/{name}";
constexpr std::string_view check_outcome_route = "/v1/checks/{id}";

HttpResponse acknowledgement(unsigned status, const char* key, const char* value) {
  return {status, json_text({{"schema", json_schema}, {key, value}}) + "\n"};
}

template <typename Respond>
HttpResponse or_problem(const Respond& respond) {
  try {
    return respond();
  } catch (const UsageError& error) {
    return problem(400, error.what());
  } catch (const std::exception& error) {
    return problem(500, error.what());
  }
}

}  // namespace

struct Routes::Route {
  std::string_view method;
  std::string_view path;
  RouteKind kind;
  HttpResponse (Routes::*handler)(const HttpRequest&);
};

const Routes::Route* Routes::find_route(std::string_view path) {
  using enum RouteKind;
  static constexpr std::array table{
      Route{"GET", architecture_route, answer, &Routes::architecture},
      Route{"GET", "/v1/architectures", answer, &Routes::architectures},
      Route{"GET", "/v1/plugins", answer, &Routes::plugins},
      Route{"POST", "/v1/check", answer, &Routes::check},
      Route{"GET", check_outcome_route, control, &Routes::check_outcome},
      Route{"POST", "/v1/rescan", control, &Routes::rescan},
      Route{"POST", "/v1/profile/start", control, &Routes::start_profile},
      Route{"POST", "/v1/profile/stop", control, &Routes::stop_profile},
      Route{"GET", "/livez", probe, &Routes::live},
      Route{"GET", "/readyz", probe, &Routes::ready},
      Route{"GET", "/health", probe, &Routes::ready},
      Route{"GET", "/metrics", answer, &Routes::metrics},
      Route{"GET", "/version", answer, &Routes::version},
      Route{"GET", "/", answer, &Routes::page},
  };
  if (path.starts_with(architecture_path)) path = architecture_route;
  if (path.starts_with(check_outcome_path)) path = check_outcome_route;
  const auto* found = std::ranges::find(table, path, &Route::path);
  return found != table.end() ? found : nullptr;
}

HttpResponse Routes::handle(const HttpRequest& request) {
  const Route* route = find_route(request.path());
  HttpResponse response = dispatch(request, route);
  if (!response.slow_part)
    service_.metrics().count_request(route != nullptr ? route->path : "other", response.status);
  return response;
}

HttpResponse Routes::dispatch(const HttpRequest& request, const Route* route) {
  const RouteKind kind = route != nullptr ? route->kind : RouteKind::answer;
  if (auto refusal = service_.access().refusal(request, kind)) return std::move(*refusal);
  if (route == nullptr) return problem(404, "there is no such route");
  if (request.method != route->method && !(request.method == "HEAD" && route->method == "GET")) {
    HttpResponse response = problem(405, fmt::format("this route takes {}", route->method));
    response.headers.emplace_back("Allow", route->method == "GET" ? "GET, HEAD" : route->method);
    return response;
  }
  return or_problem([&] { return (this->*route->handler)(request); });
}

const std::string& Routes::time_text(std::int64_t nanoseconds) {
  if (last_time_.second.empty() || last_time_.first != nanoseconds)
    last_time_ = {nanoseconds, utc_time_text(nanoseconds)};
  return last_time_.second;
}

// The time is spliced into the text, so that the rest of a document can be kept.
HttpResponse Routes::answered(std::string_view document, const LiveCatalog::View& view) {
  document.remove_suffix(1);
  HttpResponse response;
  response.body.reserve(document.size() + 64);
  response.body.append(document).append(R"(,"validated_at":")");
  response.body.append(time_text(view.validated_at)).append("\"}\n");
  return response;
}

HttpResponse Routes::not_yet(const PluginState* plugin) {
  Json extra{{"phase", "queued"}, {"plugin", nullptr}};
  std::string detail = "looking for plugins";
  if (plugin != nullptr) {
    const std::string& id = plugin->plugin.id;
    const LiveCatalog::Activity activity = service_.catalog().activity(id);
    if (!activity.trouble.empty()) return problem(500, activity.trouble);
    extra = {{"phase", activity.phase}, {"plugin", id}};
    detail = fmt::format("inspecting {}: {}", id, activity.phase);
  }
  HttpResponse response = problem(503, detail, extra);
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

void Routes::note_interest(const Answer& answer) {
  if (answer.waiting_for != nullptr) {
    return service_.catalog().want(*answer.waiting_for, answer.request);
  }
  for (const Result& result : answer.results) {
    if (result.diagnosis) service_.catalog().note_interest_in_failure(*result.source);
  }
}

HttpResponse Routes::architecture(const HttpRequest& request) {
  const LiveCatalog::View view = service_.catalog().view();
  if (!view.current) return not_yet(nullptr);
  if (const auto* kept = replies_.find(view.current, request.target)) return answered(*kept, view);
  const Parameters parameters(request, {"plugin", "require"});
  const Answer answer =
      view.current->answer({decode_or_refuse(request.path().substr(architecture_path.size())),
                            parameters.all("require"), parameters.last("plugin")});
  note_interest(answer);
  if (answer.waiting_for != nullptr) return not_yet(answer.waiting_for);
  return answered(replies_.keep(request.target, json_text(answer_json(answer))), view);
}

HttpResponse Routes::architectures(const HttpRequest& request) {
  const std::string id = Parameters(request, {"plugin"}).last("plugin");
  const LiveCatalog::View view = service_.catalog().view();
  if (!view.current) return not_yet(nullptr);
  if (const auto* kept = replies_.find(view.current, request.target)) return answered(*kept, view);
  for (const PluginState& state : view.current->plugins()) {
    if (state.is_pending && (id.empty() || state.plugin.id == id)) return not_yet(&state);
  }
  return answered(replies_.keep(request.target, json_text(list_json(*view.current, id))), view);
}

HttpResponse Routes::plugins(const HttpRequest& request) {
  const std::string id = Parameters(request, {"plugin"}).last("plugin");
  const LiveCatalog::View view = service_.catalog().view();
  if (!view.current) return not_yet(nullptr);
  if (!id.empty()) view.current->plugin(id);
  return answered(json_text(plugins_json(*view.current, id)), view);
}

HttpResponse Routes::check(const HttpRequest& request) {
  if (asks_for_rehearsal(request)) {
    if (auto refusal = service_.access().refusal(request, RouteKind::control))
      return std::move(*refusal);
    return submit_check(request, service_.checks());
  }
  const Parameters parameters(request,
                              {"plugin", "require", "format", "depth", "verdict", "allow"});
  const Question terms{"any", parameters.all("require"), parameters.last("plugin")};
  check_question(terms);
  const std::string format = parameters.last("format");
  if (!has({"", "huggingface", "mistral", "gguf"}, format)) {
    throw UsageError("format: expected huggingface, mistral or gguf");
  }
  std::optional<Allowances> allowances;
  if (const std::string wanted = parameters.last("verdict"); wanted == "true") {
    allowances = allowances_in(parameters);
  } else if (!has({"", "false"}, wanted)) {
    throw UsageError("verdict: expected true or false");
  }
  const auto read = [body = request.body, format] {
    Model model = read_model_config(std::string(body), "the request's body");
    model.lone_config.reset();
    if (!format.empty()) model.format = format;
    return model;
  };
  if (request.body.size() <= largest_quick_body) return by_name(read(), terms, allowances);
  return {.slow_part = [this, read, terms, allowances]() -> std::function<HttpResponse()> {
    const auto model = std::async(std::launch::deferred, read).share();
    model.wait();
    return [this, model, terms, allowances] {
      HttpResponse response = or_problem([&] { return by_name(model.get(), terms, allowances); });
      service_.metrics().count_request("/v1/check", response.status);
      return response;
    };
  }};
}

HttpResponse Routes::by_name(const Model& model, const Question& terms,
                             const std::optional<Allowances>& allowances) {
  const LiveCatalog::View view = service_.catalog().view();
  if (!view.current) return not_yet(nullptr);
  const Answer answer = judge_model(model, terms, *view.current);
  note_interest(answer);
  if (answer.waiting_for != nullptr) return not_yet(answer.waiting_for);
  if (!allowances) return answered(json_text(name_answer_json(model, answer)), view);
  Rehearsals rehearsals;
  for (const Result& result : answer.results) {
    const Plugin& plugin = result.source->plugin;
    const Inspection& inspection = *result.source->inspection;
    if (inspection.outcome == Inspection::Outcome::described &&
        (inspection.can_rehearse || plugin.runtime().describes_on_request)) {
      rehearsals[plugin.id] =
          Rehearsal::unjudged(plugin.stages(), "the daemon rehearses only with --keep-warm");
    }
  }
  const Judgement judgement = model.problem
                                  ? judge_broken_files(model, {})
                                  : judge_launch(model, answer, rehearsals, terms, {}, *allowances);
  service_.metrics().count_check(judgement.verdict);
  return answered(json_text(judgement_json(model, judgement)), view);
}

HttpResponse Routes::check_outcome(const HttpRequest& request) {
  return outcome_of_check(request, service_.checks());
}

HttpResponse Routes::rescan(const HttpRequest&) {
  service_.catalog().rescan();
  return acknowledgement(202, "rescan", "started");
}

HttpResponse Routes::start_profile(const HttpRequest&) {
  if (start_trace()) return acknowledgement(200, "profile", "started");
  return problem(409, "a profile is being recorded already; POST /v1/profile/stop returns it");
}

HttpResponse Routes::stop_profile(const HttpRequest&) {
  if (auto trace = stop_trace()) return {.body = std::move(*trace)};
  return problem(409, "no profile is being recorded; POST /v1/profile/start begins one");
}

HttpResponse Routes::live(const HttpRequest& request) { return liveness(request); }

HttpResponse Routes::ready(const HttpRequest& request) {
  return readiness(request, service_.readiness_checks());
}

HttpResponse Routes::metrics(const HttpRequest&) {
  const LiveCatalog::View view = service_.catalog().view();
  return {200,
          service_.metrics().text(view.current, service_.readiness_checks(), view.validated_at),
          "text/plain; version=0.0.4; charset=utf-8"};
}

HttpResponse Routes::version(const HttpRequest&) {
  const Json document{{"schema", json_schema},
                      {"version", ARCHREG_VERSION},
                      {"keeps_warm", service_.checks() != nullptr}};
  return {.body = json_text(document) + "\n"};
}

HttpResponse Routes::page(const HttpRequest& request) {
  const LiveCatalog::View view = service_.catalog().view();
  return status_page(request, view.current.get(), service_.required(),
                     readiness_in_words(service_.readiness_checks()), time_text(view.validated_at));
}

}  // namespace archreg
