// archreg-run REPORT_FILE json|text ptrace|plain [NAME=VALUE]... -- COMMAND...
// `archreg run` parses the options, then becomes this program.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "inspector/elf/elf_file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "tools/run/run_diagnosis.hpp"
#include "tools/run/watched_command.hpp"
#include "tools/text/diagnosis_text.hpp"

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

void tell(const Json& report, const Environment& environment) {
  Json diagnosis = report["diagnosis"];
  diagnosis["evidence"].erase("stderr");  // It is on the screen already.
  Terminal out(STDERR_FILENO, environment);
  out.line({{"archreg: ", Tone::strong},
            fmt::format("{} {}", member_text(report, "program"), member_text(report, "status"))});
  print_evidence(out, diagnosis);
  print_conclusion(out, diagnosis);
  out.flush();
}

int run(const Strings& arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  if (separator - arguments.begin() < 3 || arguments.end() - separator < 2) {
    throw UsageError("archreg-run is started by 'archreg run'");
  }
  const Strings command(separator + 1, arguments.end());
  Environment environment = Environment::of_user();
  for (const auto& [name, value] : Environment({arguments.begin() + 3, separator})) {
    environment.set(name, value);
  }
  // Opened first: a long run should not end with nowhere to put its report.
  Descriptor report_file;
  if (!arguments[0].empty()) {
    report_file.reset(open(arguments[0].c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!report_file)
      throw UsageError(fmt::format("cannot write {}: {}", arguments[0], error_text(errno)));
  }

  const auto program = environment.find_program(command[0]);
  const Observation observation =
      program ? watch_command(*program, command, environment, arguments[2] == "ptrace")
              : Observation{.worker = {.exit_code = 127}, .exec_error = ENOENT};
  const Ending& ending = observation.worker;
  const int code = ending.signal ? 128 + *ending.signal : ending.exit_code.value_or(1);
  try {
    std::signal(SIGPIPE, SIG_IGN);
    const auto diagnosis = observation.exec_error != 0
                               ? cannot_start(program.value_or(command[0]), observation.exec_error)
                               : diagnose_run(observation, *program, environment);
    Json report{{"schema", json_schema},
                {"program", command[0]},
                {"status", code == 0 ? "succeeded" : "failed"},
                {"exit_code", code},
                {"diagnosis", diagnosis_json(diagnosis ? &*diagnosis : nullptr)}};
    if (!observation.why_untraced.empty()) {
      report["note"] = observation.why_untraced + ", so descendants were not watched";
    }
    if (report_file && !write_all(report_file.get(), json_text(report, 2) + "\n")) {
      print_notice(fmt::format("cannot write {}: {}", arguments[0], error_text(errno)));
    }
    if (arguments[1] == "json") {
      write_all(STDERR_FILENO, json_text(report) + "\n");
    } else if (diagnosis && is_worth_telling(*diagnosis)) {
      tell(report, environment);
    }
  } catch (const std::exception& error) {
    print_notice(error.what());  // The command's status stands.
  }
  return code;
}

}  // namespace
}  // namespace archreg

int main(int count, char** arguments) {
  using namespace archreg;
  try {
    _exit(run({arguments + std::min(count, 1), arguments + count}));
  } catch (const UsageError& error) {
    print_notice(error.what());
    return 2;
  } catch (const std::exception& error) {
    print_notice(error.what());
    return 4;
  }
}
