// archreg-run REPORT_FILE TERMINATION_LOG ADAPTER_DIRS json|text ptrace|plain NOTICE_SECONDS
//     FIX_SECONDS CHECK_OPTIONS [NAME=VALUE]... -- COMMAND...
// `archreg run` parses the options, then becomes this program. A list has one item to a line.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "diagnosis/elf/elf_file.hpp"
#include "diagnosis/log/launch_diagnosis.hpp"
#include "run/fix_search.hpp"
#include "run/helper_process.hpp"
#include "run/reporter.hpp"
#include "run/run_diagnosis.hpp"
#include "run/watched_command.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/installation.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

Diagnosis cannot_start(const std::string& program, int code) {
  const ElfFile file = read_elf_file(program);
  Diagnosis diagnosis{
      .cause = Cause::invalid_binary,
      .culprit = program,
      .summary = fmt::format("{} cannot be started: {}.", program, error_text(code)),
      .remedy = "Check the command's name, its permissions and any #! line."};
  if (file.problem && file.problem->defect == Defect::foreign_cpu) {
    diagnosis.summary = fmt::format("{} {}.", program, file.problem->detail);
    diagnosis.remedy = "Install the build for this host's CPU.";
  } else if (!file.interpreter.empty() && !exists(file.interpreter)) {
    diagnosis = {
        Cause::missing_library, file.interpreter,
        fmt::format("{} needs the loader {}, which does not exist.", program, file.interpreter),
        "Use a build for this system's C library, or install that loader."};
  }
  return diagnosis;
}

// A shell ends a loop, and a service manager sees a clean stop, only if the signal itself did it.
// A crash stays an exit code, or crash reporters would take it for archreg's own.
void end_by_same_signal(const Ending& ending) {
  if (!ending.signal || is_crash_signal(*ending.signal) || ending.signal == SIGKILL) return;
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(*ending.signal, SIG_DFL);
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, *ending.signal);
  sigprocmask(SIG_SETMASK, &others, nullptr);
  raise(*ending.signal);
}

// An interactive shell controls its jobs through stderr, which must then be the real terminal.
bool is_interactive_shell(const Strings& command) {
  // An entry point's script passes its arguments on, so the shell may be the last of several words.
  const auto last = std::find_if(command.rbegin(), command.rend() - 1,
                                 [](const std::string& word) { return !word.starts_with('-'); });
  const std::string name = file_name(last->substr(last->rfind(' ') + 1));
  return isatty(STDIN_FILENO) == 1 &&
         std::ranges::any_of(split(read_file("/etc/shells").value_or(""), "\n"),
                             [&](const std::string& shell) { return file_name(shell) == name; });
}

// The cause is out before the search begins, in case archreg is killed during it.
void report_with_fix(Json report, const FixRequest& request, const FixSettings& settings,
                     Reporter& reporter) {
  report["diagnosis"]["search"] = {{"outcome", "searching"}};
  if (!reporter.announce_search(report, settings.seconds)) {
    report["diagnosis"].erase("search");  // archreg does not wait for a reader that has stalled.
    return reporter.revise_report(report);
  }
  ask_check_for_fix(request, settings, report["diagnosis"]);
  reporter.conclude_search(report);
}

int run(const Strings& arguments, char** own_words) {
  enum Argument {
    report_path,
    termination_path,
    adapter_dirs,
    format,
    tracing,
    notice,
    fix_seconds,
    check_options,
    first_variable
  };
  const auto separator = std::ranges::find(arguments, "--");
  if (separator - arguments.begin() < first_variable || arguments.end() - separator < 2) {
    throw UsageError("archreg-run is started by 'archreg run'");
  }
  set_own_arguments(own_words[0], own_words[separator - arguments.begin() + 2]);
  // A standard stream that is closed stays so for the command, and is no place for other files.
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
  WatchedRun watched{.command = {separator + 1, arguments.end()},
                     .environment = Environment::of_user()};
  Strings adapter_folders = split(arguments[adapter_dirs], "\n");
  adapter_folders.push_back(Installation::of_this_program().private_file("adapters"));
  for (const auto& [variable, value] :
       Environment({arguments.begin() + first_variable, separator})) {
    watched.environment.set(variable, value);
  }
  std::vector<OutputTap> taps;
  Reporter reporter(arguments[report_path], arguments[termination_path],
                    arguments[format] == "json", watched.environment, taps);

  const Strings& command = watched.command;
  const auto program = watched.environment.find_program(command[0]);
  watched.program = program.value_or(command[0]);
  Secrets secrets(watched.environment);
  secrets.learn_arguments(command);
  const std::string name = secrets.masked(command[0]);
  const auto write_drafts = [&](const Diagnosis& diagnosis) {
    reporter.write_drafts(launch_report(LaunchStatus::not_ready, &diagnosis, name, std::nullopt));
  };
  LaunchWatch launch({.adapter_folders = std::move(adapter_folders),
                      .command = command,
                      .notice_seconds = parse_number<double>(arguments[notice]).value_or(0),
                      .is_json = arguments[format] == "json",
                      .program = name,
                      .on_stuck = write_drafts},
                     taps, secrets);
  Observation& observation =
      watched.observation = {.worker = {.exit_code = 127}, .exec_error = ENOENT};
  if (program) {
    // A diagnosis that nobody could read is not worth a pipe.
    if (reporter.has_reader()) taps = tap_output(!is_interactive_shell(command));
    observation = watch_command(*program, command, watched.environment,
                                arguments[tracing] == "ptrace", taps, launch);
  }
  reporter.withdraw_drafts();
  const Ending& ending = observation.worker;
  const int code = ending.signal ? 128 + *ending.signal : ending.exit_code.value_or(1);
  try {
    std::signal(SIGPIPE, SIG_IGN);
    RunResult result =
        observation.exec_error != 0
            ? RunResult{LaunchStatus::failed, cannot_start(watched.program, observation.exec_error)}
            : diagnose_run(watched, launch);
    std::optional<Diagnosis>& diagnosis = result.diagnosis;
    const auto masked = [&](const std::string& text) { return secrets.masked(text); };
    if (observation.exec_error != 0) diagnosis->rewrite(masked);
    Json report = launch_report(result.status, diagnosis ? &*diagnosis : nullptr, name, code);
    if (!observation.why_untraced.empty()) {
      report["note"] = observation.why_untraced + ", so descendants were not watched";
    }
    const FixSettings fixing{parse_number<double>(arguments[fix_seconds]).value_or(0),
                             split(arguments[check_options], "\n")};
    const bool may_search = fixing.seconds > 0 && reporter.has_reader();
    if (const auto request =
            may_search ? prepare_fix_request(watched, result, launch) : std::nullopt) {
      report_with_fix(std::move(report), *request, fixing, reporter);
    } else {
      reporter.conclude(report, diagnosis && is_worth_telling(*diagnosis));
    }
  } catch (const std::exception& error) {
    try {
      reporter.tell_trouble(error.what());
    } catch (const Error&) {
      return code;  // The command's status stands, though stderr is gone.
    }
  }
  end_by_same_signal(ending);
  return code;
}

}  // namespace
}  // namespace archreg

int main(int count, char** arguments) {
  using namespace archreg;
  try {
    _exit(run({arguments + std::min(count, 1), arguments + count}, arguments));
  } catch (const UsageError& error) {
    print_notice(error.what());
    return 2;
  } catch (const std::exception& error) {
    print_notice(error.what());
    return 4;
  }
}
