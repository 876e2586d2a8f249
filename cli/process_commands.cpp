// The two commands that turn this process into something else.

#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "config/load.hpp"
#include "daemon/daemon.hpp"
#include "support/error.hpp"

namespace archreg::commands {
namespace {

// A pod's restart waits for this. It covers an import of a large engine and a few rehearsals.
constexpr double usual_run_fix_seconds = 60;

// The settings that say how a failed launch is rehearsed. None says on what: the launch does.
Strings check_options_of(const Settings& settings) {
  Strings options{"--hash=" + settings.hash,
                  fmt::format("--cache-limit={}", settings.cache_limit_mib),
                  fmt::format("--timeout={}", settings.timeout),
                  fmt::format("--memory-limit={}", settings.memory_limit_mib),
                  fmt::format("--ptrace={}", settings.ptrace)};
  if (!settings.cache_dir.empty()) options.push_back("--cache-dir=" + settings.cache_dir);
  for (const std::string& folder : settings.adapter_dirs)
    options.push_back("--adapter-dir=" + folder);
  // The other allowances would pass a launch that is not known to start.
  if (settings.allow.contains(Allowance::no_chat)) options.emplace_back("--allow=no-chat");
  return options;
}

}  // namespace

int serve(const Invocation& call) {
  const auto read_settings = [&] {
    Settings settings = load_settings(call.line.flags, call.line.config_file, call.environment);
    settings.required_gpu = call.line.check.terms.gpu;
    settings.required_devices = call.line.check.terms.devices;
    settings.required_memory_budget = call.line.check.terms.memory_budget;
    return settings;
  };
  run_daemon(read_settings, Installation::of_this_program(), call.environment);
  return 0;
}

// archreg-run takes this process's place, so that signals and the exit status have one step to go.
int run(const Invocation& call) {
  Strings arguments{Installation::of_this_program().program("run"),
                    call.line.report_file,
                    call.line.termination_log,
                    join(call.settings.adapter_dirs, "\n"),
                    call.settings.json ? "json" : "text",
                    call.settings.ptrace ? "ptrace" : "plain",
                    std::to_string(call.line.notice_seconds),
                    std::to_string(call.settings.fix_budget.value_or(usual_run_fix_seconds)),
                    join(check_options_of(call.settings), "\n")};
  for (const auto& [name, value] : call.settings.env) {
    if (call.line.flags.contains("env")) arguments.push_back(name + "=" + value);
  }
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), call.line.operands.begin(), call.line.operands.end());
  execv(arguments[0].c_str(), c_strings(arguments).data());
  throw_system_error("cannot start " + arguments[0]);
}

}  // namespace archreg::commands
