#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "diagnosis/log/launch_diagnosis.hpp"
#include "registry/discovery.hpp"
#include "support/error.hpp"

namespace archreg::commands {
namespace {

// Such a file would otherwise pass for a log that shows no failure.
void refuse_other_encodings(std::string_view start, const std::string& name) {
  if (starts_with_any(start, {"\xff\xfe", "\xfe\xff"})) {
    throw UsageError(name + " is UTF-16; pipe it through 'iconv -f UTF-16 -t UTF-8'");
  }
  if (starts_with_any(start, {"\x1f\x8b", "\x28\xb5\x2f\xfd",
                              "\xfd"
                              "7zXZ",
                              "PK\x03\x04"})) {
    throw UsageError(name + " is compressed; unpack it, or pipe it through zcat or the like");
  }
}

void read_log(const std::string& path, LogReader& log) {
  const bool is_stdin = path == "-";
  const std::string name = is_stdin ? "stdin" : path;
  const Descriptor file(is_stdin ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes(64 << 10, '\0');
  for (bool is_first = true;; is_first = false) {
    const ssize_t count =
        file ? TEMP_FAILURE_RETRY(read(file.get(), bytes.data(), bytes.size())) : -1;
    if (count < 0) throw UsageError(fmt::format("cannot read {}: {}", name, error_text(errno)));
    if (count == 0) return log.end_stream();
    const std::string_view piece(bytes.data(), count);
    if (is_first) refuse_other_encodings(piece, name);
    log.read(piece);
  }
}

void print_explanation(Terminal& out, const Json& report) {
  const Json& diagnosis = report["diagnosis"];
  if (diagnosis.is_null()) return out.line({"The log shows no failure."});
  out.line({"The launch ", {"failed", Tone::bad}});
  print_evidence(out, diagnosis);
  print_conclusion(out, diagnosis);
}

}  // namespace

int explain(const Invocation& call) {
  if (call.line.operands.empty() && isatty(STDIN_FILENO) == 1) {
    throw UsageError("name a log, pipe one in, or give - to paste one");
  }
  const Installation installation = Installation::of_this_program();
  const LaunchTables tables(find_adapters(call.settings, installation),
                            installation.private_file("errors.yaml"));
  const Secrets secrets(call.environment);
  LogReader log(tables.adapters(), secrets);
  read_log(call.line.operands.empty() ? "-" : call.line.operands[0], log);
  const auto diagnosis = diagnose_log(log, tables, secrets);
  call.print(launch_report(diagnosis ? &*diagnosis : nullptr, "", std::nullopt), print_explanation);
  return diagnosis ? exit_failed : 0;
}

}  // namespace archreg::commands
