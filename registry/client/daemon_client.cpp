#include "registry/client/daemon_client.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "registry/client/cancellation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/url.hpp"

namespace archreg {
using namespace std::chrono_literals;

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

std::string query_target(const std::string& architecture, const Strings& required_capabilities,
                         const std::string& plugin) {
  Strings parameters;
  if (!plugin.empty()) parameters.push_back("plugin=" + url_encode(plugin));
  for (const std::string& name : required_capabilities) {
    parameters.push_back("require=" + url_encode(name));
  }
  return "/v1/architectures/" + url_encode(architecture) + (parameters.empty() ? "" : "?") +
         join(parameters, "&");
}

std::string list_target(const std::string& plugin) {
  return plugin.empty() ? "/v1/architectures" : "/v1/architectures?plugin=" + url_encode(plugin);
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

std::optional<HttpConnection> DaemonClient::take_idle() {
  const std::scoped_lock lock(mutex_);
  // After a fork, the parent's replies must not go to the child.
  if (const pid_t self = getpid(); std::exchange(owner_, self) != self) idle_.clear();
  if (idle_.empty()) return std::nullopt;
  HttpConnection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

HttpReply DaemonClient::exchange(const std::string& request, int cancel) {
  try {
    // A kept connection may have been closed for idleness, or by a restart.
    std::optional<HttpConnection> connection = take_idle();
    auto reply = connection ? connection->exchange(request, cancel) : std::nullopt;
    if (!reply) reply = connection.emplace(address_, cancel).exchange(request, cancel);
    if (!reply) throw Error("it closed the connection without a reply");
    const std::scoped_lock lock(mutex_);
    if (connection->is_open()) idle_.push_back(std::move(*connection));
    return std::move(*reply);
  } catch (const Error& error) {
    throw Error("no answer from the daemon at " + server_ + ": " + error.what());
  }
}

HttpReply DaemonClient::get(const std::string& target, int cancel) {
  return exchange("GET " + target + " HTTP/1.1\r\n" + headers_ + "\r\n", cancel);
}

std::string DaemonClient::answer(const std::string& target, int cancel,
                                 const ProgressHandler& on_progress) {
  for (auto pause = 2ms;; pause = std::min(pause * 2, 200ms)) {
    HttpReply reply = get(target, cancel);
    if (reply.status == 200) return std::move(reply.body);
    const Json problem = parse_json(reply.body).value_or(Json());
    const bool has_detail = problem.contains("detail") && problem["detail"].is_string();
    const std::string detail =
        has_detail ? problem["detail"].get<std::string>() : "HTTP " + std::to_string(reply.status);
    if (reply.status == 400 && has_detail) throw UsageError(detail);
    if (reply.status != 503 || !problem.contains("phase")) {
      throw Error("the daemon at " + server_ + " replied: " + detail);
    }
    if (on_progress) on_progress(detail);
    wait_until_ready(-1, 0, cancel, pause);
  }
}

}  // namespace archreg
