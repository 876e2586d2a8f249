#pragma once

#include <functional>
#include <memory>

#include "cli/command_line.hpp"
#include "client/daemon_client.hpp"
#include "config/settings.hpp"
#include "registry/registry.hpp"
#include "support/terminal.hpp"

namespace archreg {

enum ExitCode {
  exit_supported = 0,
  exit_unsupported = 1,
  exit_usage = 2,
  exit_failed = 3,
  exit_trouble = 4,
};

// One command, with what it needs.
struct Invocation {
  CommandLine line;
  Environment environment;
  Settings settings;

  // Prints `document` as JSON, or as text through `print_text`.
  void print(const Json& document,
             const std::function<void(Terminal&, const Json&)>& print_text) const;

  // For work in this process. Throws UsageError if --server was given.
  std::unique_ptr<Registry> open_registry() const;

  // This shows progress, and warns if the cache could not be written.
  Catalog scan(Registry& registry, const std::vector<Plugin>& plugins,
               const Requests& requests = {}, const std::string& format = {}) const;

  // The daemon's answer. Throws UsageError if a flag would change the inspection.
  Json ask_daemon(const DaemonRequest& request) const;
};

ExitCode exit_code_for(const Json& answer);

}  // namespace archreg
