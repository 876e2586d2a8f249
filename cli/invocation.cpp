#include "cli/invocation.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/text/progress_line.hpp"
#include "client/daemon_client.hpp"
#include "support/error.hpp"

namespace archreg {

void Invocation::print(const Json& document,
                       const std::function<void(Terminal&, const Json&)>& print_text) const {
  if (settings.json) {
    const int indent = isatty(STDOUT_FILENO) == 1 ? 2 : -1;
    if (!write_all(STDOUT_FILENO, json_text(document, indent) + "\n")) {
      throw_system_error("cannot write the output");
    }
    return;
  }
  Terminal out(STDOUT_FILENO, environment);
  print_text(out, document);
  out.flush();
}

std::unique_ptr<Registry> Invocation::open_registry() const {
  if (line.flags.contains("server") && !settings.server.empty()) {
    throw UsageError(fmt::format("'archreg {}' works in this process; leave out --server",
                                 line.command->full_name()));
  }
  return std::make_unique<Registry>(settings, Installation::of_this_program(), environment);
}

Catalog Invocation::scan(Registry& registry, const std::vector<Plugin>& plugins,
                         const Requests& requests, const std::string& format) const {
  Catalog catalog = [&] {
    ProgressLine progress(environment);
    return registry.scan(plugins, requests, format,
                         [&](const Registry::Progress& now) { progress.show(now.text()); });
  }();
  for (const PluginState& state : catalog.plugins()) {
    if (state.cache.warning.empty()) continue;
    print_notice("warning: " + state.cache.warning);
    break;
  }
  return catalog;
}

Json Invocation::ask_daemon(const DaemonRequest& request) const {
  for (const auto& [key, setting] : line.flags) {
    if (find_option(key)->scope != Scope::inspection) continue;
    throw UsageError(fmt::format(
        "{} would change the inspection, but the daemon ({}) answers for its own settings; leave "
        "out one of the two",
        setting.origin, settings.origins.at("server")));
  }
  ProgressLine progress(environment);
  DaemonClient daemon(settings.server, settings.token_file);
  auto answer =
      parse_json(daemon.answer(request, -1, [&](const std::string& now) { progress.show(now); }));
  if (!answer || !answer->contains("schema")) {
    throw Error("what listens at " + settings.server + " is not an archreg daemon");
  }
  return std::move(*answer);
}

ExitCode exit_code_for(const Json& answer) {
  const std::string status = member_text(answer, "status");
  if (status == "supported") return exit_supported;
  return status == "unsupported" ? exit_unsupported : exit_failed;
}

}  // namespace archreg
