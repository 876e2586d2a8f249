#include "registry/server/daemon.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "registry/server/http_server.hpp"
#include "registry/server/log.hpp"
#include "registry/server/routes.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// The default folder may be under /tmp, where someone else could have made it first.
std::string prepare_default_socket(const Environment& environment) {
  std::string path = default_socket(environment);
  const std::string folder = parent_folder(path);
  mkdir(folder.c_str(), 0755);
  struct stat status{};
  if (lstat(folder.c_str(), &status) == 0 && status.st_uid != geteuid()) {
    throw UsageError(folder + " belongs to another user; choose a path with --socket");
  }
  return path;
}

}  // namespace

void run_daemon(const std::function<Settings()>& load_settings, const Installation& installation,
                const Environment& environment) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed log must not end the daemon.
  const Settings settings = load_settings();
  start_logging(settings.json);
  const auto registry = std::make_shared<Registry>(settings, installation, environment);
  registry->checked_plugins();

  std::vector<Listener> listeners;
  std::optional<SocketFile> socket_file;
  if (!settings.listen.empty()) listeners.push_back(listen_on_tcp(settings.listen));
  if (!settings.socket.empty() || settings.listen.empty()) {
    const std::string path =
        settings.socket.empty() ? prepare_default_socket(environment) : settings.socket;
    listeners.push_back(listen_on_socket(path, settings.socket_mode));
    socket_file.emplace(path);
  }
  Routes routes(registry);
  for (const Listener& listener : listeners) {
    log_event(LogLevel::info, "listening", {{"address", listener.address}});
    if (listener.transport == Transport::network && settings.token_file.empty()) {
      log_event(LogLevel::warning, "with no --token-file, only the probes answer on this address");
    }
  }
  serve_http(std::move(listeners),
             {.on_request = [&](const Request& request) { return routes.handle(request); },
              .on_tick = [] {},
              .on_hangup = [] {},
              .on_stop = [] { log_event(LogLevel::info, "stopping"); }});
}

}  // namespace archreg
