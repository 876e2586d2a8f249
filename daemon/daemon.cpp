#include "daemon/daemon.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "daemon/http_server.hpp"
#include "daemon/log.hpp"
#include "daemon/probes.hpp"
#include "daemon/routes.hpp"
#include "daemon/service_manager.hpp"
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

// Sockets and the log's form are set up once.
void warn_of_settings_that_need_a_restart(const Settings& first, const Settings& now) {
  if (std::tie(first.socket, first.socket_mode, first.listen, first.json) ==
      std::tie(now.socket, now.socket_mode, now.listen, now.json)) {
    return;
  }
  log_event(LogLevel::warning, "socket, socket_mode, listen and json change only at a restart");
}

}  // namespace

void run_daemon(const std::function<Settings()>& load_settings, const Installation& installation,
                Environment environment) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed log must not end the daemon.
  const Settings settings = load_settings();
  start_logging(settings.json);
  ServiceManager manager(environment);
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
  Service service(registry);
  Routes routes(service);

  std::string readiness;
  const auto announce = [&](const Listener& listener) {
    log_event(LogLevel::info, "listening", {{"address", listener.address}});
    if (listener.transport == Transport::network && settings.token_file.empty()) {
      log_event(LogLevel::warning, "with no --token-file, only the probes answer on this address");
    }
  };
  const auto report_state = [&] {
    const auto settled = service.settled();
    const std::string now = readiness_in_words(service.readiness_checks());
    if (settled && std::exchange(readiness, now) != now) {
      log_event(now == "ready" ? LogLevel::info : LogLevel::warning, "readiness", {{"state", now}});
    }
    manager.report(settled != nullptr, now);
    flush_log(0);
  };
  const auto reload = [&] {
    try {
      service.adopt(std::make_shared<Registry>(load_settings(), installation, environment));
      service.metrics().count_reload(true);
      log_event(LogLevel::info, "reloaded the settings");
      warn_of_settings_that_need_a_restart(settings, service.settings());
    } catch (const std::exception& error) {
      service.metrics().count_reload(false);
      log_event(LogLevel::error, "kept the old settings", {{"error", error.what()}});
    }
  };
  const auto stop = [&] {
    log_event(LogLevel::info, "stopping");
    manager.report_stopping();
  };
  serve_http(std::move(listeners),
             {.on_listening = announce,
              .on_request = [&](const HttpRequest& request) { return routes.handle(request); },
              .on_tick = report_state,
              .on_hangup = reload,
              .on_stop = stop});
  flush_log(200);
}

}  // namespace archreg
