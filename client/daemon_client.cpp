#include "client/daemon_client.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "client/cancellation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/url.hpp"

namespace archreg {
using namespace std::chrono_literals;
namespace {

std::string query_string(const Strings& required_capabilities, const std::string& plugin,
                         const std::string& format = {}) {
  Strings parameters;
  if (!plugin.empty()) parameters.push_back("plugin=" + url_encode(plugin));
  if (!format.empty()) parameters.push_back("format=" + url_encode(format));
  for (const std::string& name : required_capabilities) {
    parameters.push_back("require=" + url_encode(name));
  }
  return parameters.empty() ? "" : "?" + join(parameters, "&");
}

}  // namespace

std::string read_token(const std::string& path) {
  const auto content = read_file(path, 4096);
  if (!content) throw UsageError("cannot read the token file " + path + ": " + error_text(errno));
  std::string token(trim(*content));
  const auto is_visible = [](unsigned char byte) { return byte > ' ' && byte < 0x7f; };
  if (token.empty() || !std::ranges::all_of(token, is_visible)) {
    throw UsageError("the token file " + path +
                     " must hold one word of printable ASCII, with no byte-order mark");
  }
  return token;
}

DaemonRequest query_request(const std::string& architecture, const Strings& required_capabilities,
                            const std::string& plugin) {
  return {"/v1/architectures/" + url_encode(architecture) +
          query_string(required_capabilities, plugin)};
}

DaemonRequest list_request(const std::string& plugin) {
  return {"/v1/architectures" + query_string({}, plugin)};
}

DaemonRequest check_request(std::string config, const std::string& format,
                            const Strings& required_capabilities, const std::string& plugin) {
  return {"/v1/check" + query_string(required_capabilities, plugin, format), std::move(config)};
}

DaemonClient::DaemonClient(std::string server, const std::string& token_file)
    : server_(std::move(server)) {
  const auto address = parse_server(server_);
  if (!address) {
    throw UsageError("server: expected unix:PATH or http://HOST:PORT, not '" + server_ + "'");
  }
  address_ = *address;
  const std::string host = contains(address_.host, ":") ? "[" + address_.host + "]" : address_.host;
  headers_ = "Host: " + (host.empty() ? "localhost" : host + ":" + address_.port) + "\r\n";
  if (!token_file.empty()) headers_ += "Authorization: Bearer " + read_token(token_file) + "\r\n";
}

DaemonClient::~DaemonClient() {
  for (std::atomic<Idle*>& place : idle_) delete place.load();
}

std::optional<HttpConnection> DaemonClient::take_idle() {
  for (std::atomic<Idle*>& place : idle_) {
    const std::unique_ptr<Idle> idle(place.load() != nullptr ? place.exchange(nullptr) : nullptr);
    // After a fork, the parent's replies must not go to the child.
    if (idle && idle->owner == getpid()) return std::move(idle->connection);
  }
  return std::nullopt;
}

void DaemonClient::keep_idle(HttpConnection connection) {
  Idle* idle = new Idle{std::move(connection), getpid()};
  for (std::atomic<Idle*>& place : idle_) {
    if (Idle* empty = nullptr; place.compare_exchange_strong(empty, idle)) return;
  }
  delete idle;
}

HttpReply DaemonClient::exchange(const std::string& request, int cancel) {
  try {
    // A kept connection may have been closed for idleness, or by a restart.
    std::optional<HttpConnection> connection = take_idle();
    auto reply = connection ? connection->exchange(request, cancel) : std::nullopt;
    if (!reply) reply = connection.emplace(address_, cancel).exchange(request, cancel);
    if (!reply) throw Error("it closed the connection without a reply");
    if (connection->is_open()) keep_idle(std::move(*connection));
    return std::move(*reply);
  } catch (const Error& error) {
    throw Error("no answer from the daemon at " + server_ + ": " + error.what());
  }
}

HttpReply DaemonClient::send(const DaemonRequest& request, int cancel) {
  const std::string head = request.target + " HTTP/1.1\r\n" + headers_;
  if (!request.body) return exchange("GET " + head + "\r\n", cancel);
  const std::string length = "Content-Length: " + std::to_string(request.body->size());
  return exchange("POST " + head + length + "\r\n\r\n" + *request.body, cancel);
}

std::string DaemonClient::answer(const DaemonRequest& request, int cancel,
                                 const ProgressHandler& on_progress) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    HttpReply reply = send(request, cancel);
    if (reply.status == 200 || reply.status == 202) return std::move(reply.body);
    const Json problem = parse_json(reply.body).value_or(Json());
    const bool has_detail = problem.contains("detail") && problem["detail"].is_string();
    const std::string detail =
        has_detail ? problem["detail"].get<std::string>() : "HTTP " + std::to_string(reply.status);
    if (reply.status == 400 && has_detail) throw UsageError(detail);
    if (reply.status != 503 || !problem.contains("phase")) {
      throw Error("the daemon at " + server_ + " replied: " + detail);
    }
    if (on_progress) on_progress(detail);
    // The pauses add at most a twentieth to the wait.
    const auto waited =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    wait_until_ready(-1, 0, cancel, std::clamp(waited / 20, 2ms, 200ms));
  }
}

}  // namespace archreg
