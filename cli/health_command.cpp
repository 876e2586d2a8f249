#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "client/daemon_client.hpp"
#include "support/error.hpp"

namespace archreg::commands {
namespace {

// The daemon's own settings lead to it, so a probe can share its file.
std::string daemon_address(const Invocation& call) {
  const Settings& settings = call.settings;
  const bool names_listener =
      call.line.flags.contains("socket") || call.line.flags.contains("listen");
  if (!settings.server.empty() && !names_listener) return settings.server;
  if (!settings.socket.empty() && !call.line.flags.contains("listen"))
    return "unix:" + settings.socket;
  if (settings.listen.empty()) return "unix:" + default_socket(call.environment);
  return "http://" +
         replace_all(replace_all(settings.listen, "[::]:", "[::1]:"), "0.0.0.0:", "127.0.0.1:");
}

Strings reasons_for_not_being_ready(const std::string& server) {
  try {
    const HttpReply reply = DaemonClient(server, "").send({"/readyz"});
    if (reply.status == 200) return {};
    Strings reasons;
    for (const std::string& line : split(reply.body, "\n")) {
      if (line.starts_with("[-]")) reasons.push_back(line.substr(3));
    }
    if (reasons.empty()) {
      reasons.push_back(fmt::format("HTTP {}: {}", reply.status, trim(reply.body).substr(0, 300)));
    }
    return reasons;
  } catch (const Error& error) {
    return {error.what()};
  }
}

}  // namespace

int health(const Invocation& call) {
  const std::string server = daemon_address(call);
  const Strings reasons = reasons_for_not_being_ready(server);
  call.print({{"schema", json_schema},
              {"ready", reasons.empty()},
              {"server", server},
              {"reasons", reasons}},
             [&](Terminal& out, const Json&) {
               if (reasons.empty()) return out.line({{"ready", Tone::good}});
               out.line({{"not ready", Tone::bad}, ": ", join(reasons, "; ")});
             });
  return reasons.empty() ? 0 : 1;
}

}  // namespace archreg::commands
