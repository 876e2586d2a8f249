#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "config/load.hpp"
#include "registry/server/daemon.hpp"
#include "support/error.hpp"
#include "support/trace.hpp"
#include "tools/cli/commands.hpp"

namespace archreg {
namespace {

int serve(const Invocation& call) {
  run_daemon(
      [&] { return load_settings(call.line.flags, call.line.config_file, call.environment); },
      Installation::of_this_program(), call.environment);
  return 0;
}

// archreg-run takes this process's place, so that signals and the exit status have one step to go.
int run(const Invocation& call) {
  Strings arguments{Installation::of_this_program().program("run"), call.line.report_file,
                    call.settings.json ? "json" : "text",
                    call.settings.ptrace ? "ptrace" : "plain"};
  for (const auto& [name, value] : call.settings.env) {
    if (call.line.flags.contains("env")) arguments.push_back(name + "=" + value);
  }
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), call.line.operands.begin(), call.line.operands.end());
  execv(arguments[0].c_str(), c_strings(arguments).data());
  throw_system_error("cannot start " + arguments[0]);
}

// Undoes what a parent may have left that would break archreg's own children and output.
void normalise_process() {
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then a cache that cannot be written.
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

// Opened first, so that a wrong path is known before the work. Written however the command ends.
class TraceFile {
 public:
  explicit TraceFile(std::string path)
      : path_(std::move(path)),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    if (!file_) throw UsageError("cannot write the trace " + path_ + ": " + error_text(errno));
    start_trace();
  }
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;

  ~TraceFile() {
    start_trace();  // A daemon's client may have stopped it.
    if (write_all(file_.get(), stop_trace().value_or(""))) return;
    print_notice("warning: cannot write the trace " + path_ + ": " + error_text(errno));
  }

 private:
  std::string path_;
  Descriptor file_;
};

int dispatch(const Invocation& call) {
  static const std::map<std::string, int (*)(const Invocation&)> table{
      {"query", commands::query},
      {"check", commands::check},
      {"snapshot", commands::snapshot},
      {"diff", commands::diff},
      {"list", commands::list},
      {"inspect", commands::inspect},
      {"run", run},
      {"doctor", commands::doctor},
      {"serve", serve},
      {"health", commands::health},
      {"config", commands::config},
      {"cache warm", commands::cache_warm},
      {"cache stats", commands::cache_stats},
      {"cache explain", commands::cache_explain},
      {"cache prune", commands::cache_prune},
      {"cache clear", commands::cache_clear},
  };
  const std::string& name = call.line.command;
  if (name != "run") normalise_process();
  // A probe, and the library as it starts, share the daemon's settings: its trace is not theirs.
  const bool is_traced =
      !call.settings.trace.empty() &&
      (call.line.flags.contains("trace") ? name != "config"
                                         : !has({"run", "health", "config"}, name));
  if (is_traced && name == "run") throw UsageError("'archreg run' has no trace; leave out --trace");
  std::optional<TraceFile> trace;
  if (is_traced) trace.emplace(call.settings.trace);
  const TraceSpan span("command", name);
  return table.at(name)(call);
}

int run_command_line(const Strings& arguments) {
  const auto options_end = std::ranges::find(arguments, "--");
  Invocation call{.environment = Environment::of_user()};
  call.settings.json = std::find(arguments.begin(), options_end, "--json") != options_end;
  const auto give_up = [&](const std::exception& error, ExitCode code) {
    print_notice(error.what());
    if (call.settings.json) write_all(STDOUT_FILENO, error_json(error.what()) + "\n");
    // Docker reserves a health check's other codes.
    return !arguments.empty() && arguments[0] == "health" ? 1 : code;
  };
  try {
    call.line = parse_command_line(arguments);
    if (call.line.command.empty())
      return write_all(STDOUT_FILENO, call.line.text) ? 0 : exit_trouble;
    call.settings = load_settings(call.line.flags, call.line.config_file, call.environment);
    return dispatch(call);
  } catch (const UsageError& error) {
    return give_up(error, exit_usage);
  } catch (const std::exception& error) {
    return give_up(error, exit_trouble);
  }
}

}  // namespace
}  // namespace archreg

int main(int count, char** arguments) {
  const int code = archreg::run_command_line({arguments + std::min(count, 1), arguments + count});
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return code;
#else
  // A library in /etc/ld.so.preload is loaded here too, and must not get to crash at exit.
  _exit(code);
#endif
}
