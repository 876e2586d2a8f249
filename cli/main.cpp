#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "config/load.hpp"
#include "hashing/hasher.hpp"
#include "support/error.hpp"
#include "support/output_file.hpp"
#include "support/secrets.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

// Undoes what a parent may have left that would break archreg's own children and output.
void normalise_process() {
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then a cache that cannot be written.
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

bool wants_json_error = false;

// Unwinding would not do: a JSON value allocates as it is destroyed, and so aborts.
[[noreturn]] void give_up_for_want_of_memory() {
  write_all(STDERR_FILENO, "archreg: out of memory; raise the limit on this process\n");
  if (wants_json_error) write_all(STDOUT_FILENO, "{\"schema\":1,\"error\":\"out of memory\"}\n");
  _exit(exit_trouble);
}

int run_command(const Invocation& call) {
  const Command& command = *call.line.command;
  // The command that `run` starts must inherit this process as it was.
  if (command.run != commands::run) normalise_process();
  do_without_openssl_messages();
  wants_json_error = call.settings.json;
  if (command.run != commands::serve && command.run != commands::health)
    std::set_new_handler(give_up_for_want_of_memory);
  const bool has_flag = call.line.flags.contains("trace");
  if (has_flag && command.run == commands::run) {
    throw UsageError("'archreg run' has no trace; leave out --trace");
  }
  // A probe, and the library as it starts, share the daemon's settings: its trace is not theirs.
  const bool shares_settings = command.run == commands::health || command.run == commands::run;
  const bool is_traced = !call.settings.trace.empty() && command.run != commands::config &&
                         (has_flag || !shares_settings);
  if (!is_traced) return command.run(call);
  const OutputFile file(call.settings.trace, outputs::trace);
  const auto write_trace = [&] {
    start_trace();  // A daemon's client may have stopped it.
    file.write_or_warn(stop_trace().value_or(""));
  };
  start_trace();
  int code = 0;
  try {
    const TraceSpan span("command", command.full_name());
    code = command.run(call);
  } catch (const std::exception&) {
    write_trace();
    throw;
  }
  write_trace();
  return code;
}

int run_command_line(const Strings& arguments) {
  const auto options_end = std::ranges::find(arguments, "--");
  Invocation call{.environment = Environment::of_user()};
  call.settings.json = std::find(arguments.begin(), options_end, "--json") != options_end;
  const auto give_up = [&](const std::exception& error, ExitCode code) {
    print_notice(error.what());
    if (call.settings.json) {
      write_all(STDOUT_FILENO, error_json(Secrets(call.environment).masked(error.what())) + "\n");
    }
    // Docker reserves a health check's other codes.
    return !arguments.empty() && arguments[0] == "health" ? 1 : code;
  };
  try {
    call.line = parse_command_line(arguments);
    if (call.line.command == nullptr)
      return write_all(STDOUT_FILENO, call.line.text) ? 0 : exit_trouble;
    call.settings = load_settings(call.line.flags, call.line.config_file, call.environment);
    return run_command(call);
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
