#include "diagnosis/log/launch_diagnosis.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/package_pins.hpp"
#include "support/printable.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_cited_lines = 8;

std::vector<LogLine> lines_to_cite(const Reading& reading) {
  std::vector<LogLine> lines;
  const LoggedFailure& failure = *reading.failure;
  if (failure.traceback) {
    for (const PrintedException& each : failure.traceback->chain()) lines.push_back(each.place);
    return lines;
  }
  auto first = failure.lines.begin() + static_cast<long>(failure.first_alarm);
  if (reading.match) {
    const KnownError& error = reading.match->error;
    const std::string before = error.message.substr(0, error.message.find(error.lines));
    first = failure.lines.begin() +
            std::min(std::ranges::count(before, '\n'), std::ssize(failure.lines) - 1);
  }
  return {first, first + std::min<long>(most_cited_lines, failure.lines.end() - first)};
}

Strings texts_of(const std::vector<LogLine>& lines) {
  Strings texts;
  for (const LogLine& line : lines) texts.push_back(line.text);
  return texts;
}

}  // namespace

std::string port_of(const EngineLaunch& launch, const std::string& opening) {
  const std::string pattern = R"((?:--port[ =]|'port': ?|\bport[=:] ?)(\d{2,5})\b)";
  // Of an option that is given twice, the last counts.
  std::string port = first_group(".*" + pattern, join(launch.words, " ") + "\n" + opening);
  if (!port.empty() || launch.engine == nullptr || launch.words.empty()) return port;
  const bool has_seen_arguments = launch.is_whole || launch.words.back() != "MODEL";
  return has_seen_arguments ? launch.engine->launch.port : "";
}

void add_reading(Evidence& evidence, const Reading& reading, const EngineLaunch& launch,
                 const std::string& opening) {
  const Manifest* engine = launch.engine != nullptr ? launch.engine : reading.engine;
  if (engine != nullptr) evidence.engine = engine->kind;
  const Strings cited = texts_of(lines_to_cite(reading));
  evidence.told = cited[0];
  evidence.is_told_in_vain =
      reading.kind == Reading::Kind::consequence || reading.kind == Reading::Kind::unclear;
  if (evidence.is_log) evidence.standard_error = join(cited, "\n") + "\n";
  if (reading.exception != nullptr) {
    const auto& chain = reading.failure->traceback->chain();
    PythonException facts =
        analyse_exception({chain.begin(), chain.end()}, reading.exception - chain.data());
    evidence.told = facts.message.substr(0, facts.message.find('\n'));
    if (evidence.interpreter.empty()) evidence.interpreter = interpreter_of(facts.frames);
    // A module from outside the installed packages may as well hide one as be of another version.
    if (evidence.is_log && contains(evidence.told, "' (/") &&
        !contains(evidence.told, "-packages/")) {
      facts.is_installed = false;
    }
    evidence.pin = pin_behind(facts, /*may_read_files=*/!evidence.is_log);
    if (!evidence.is_told_in_vain) evidence.reply = Failed{std::move(facts)};
  }
  if (!reading.match) return;
  KnownError& error = evidence.known_error.emplace(reading.match->error);

  // Python's error does not say which port it was.
  if (error.cause == Cause::address_in_use && error.culprit.empty()) {
    const std::string port = port_of(launch, opening);
    if (!port.empty()) error.culprit = "port " + port;
  }
}

void add_advice(Diagnosis& diagnosis, const Reading* reading, const EngineLaunch& launch,
                const Secrets& secrets) {
  if (reading != nullptr) {
    const std::vector<LogLine> lines = lines_to_cite(*reading);
    // They are masked together, since a key's marker and its body are on different lines.
    Strings cited = split(secrets.masked(join(texts_of(lines), "\n")), "\n", EmptyPieces::keep);
    cited.resize(lines.size());
    for (std::size_t index = 0; index < lines.size(); ++index) {
      cited[index] = fmt::format("{}: {}", lines[index].number, cited[index]);
    }
    diagnosis.facts["log_lines"] = cited;
    const std::string source(trim(reading->failure->source));
    if (!source.empty()) diagnosis.facts["log_source"] = secrets.masked(source);
  }
  const bool is_open =
      diagnosis.cause == Cause::unknown || diagnosis.cause == Cause::exited ||
      diagnosis.cause == Cause::python_error ||
      (diagnosis.culprit.empty() && row_of(diagnosis.cause).section == model_section &&
       diagnosis.cause != Cause::too_large && diagnosis.cause != Cause::no_device);
  if (!is_open || launch.engine == nullptr) return;
  const std::string line = check_line(launch, secrets);
  diagnosis.facts["check_command"] = line;
  diagnosis.remedy =
      fmt::format("{}Rehearse the launch{}, which sees what the engine has in hand: {}",
                  diagnosis.cause == Cause::unknown ? "" : diagnosis.remedy + " ",
                  launch.is_whole           ? ""
                  : contains(line, "MODEL") ? ", filling in its model and arguments"
                                            : ", adding its other arguments",
                  line);
}

std::optional<Diagnosis> diagnose_log(const LogReader& log, const LaunchTables& tables,
                                      const Secrets& secrets) {
  EngineLaunch launch = launch_in_log(log.opening(), nullptr, tables.adapters());
  const auto root = find_root_cause(log, tables, launch.engine, /*has_failed=*/false);
  if (!root) return std::nullopt;
  if (launch.engine == nullptr) launch = launch_in_log("", root->reading.engine, tables.adapters());
  Evidence evidence{.is_command = true, .is_log = true};
  add_reading(evidence, root->reading, launch, log.opening());
  Diagnosis diagnosis = diagnose(evidence, secrets);
  add_advice(diagnosis, &root->reading, launch, secrets);
  return diagnosis;
}

Json launch_report(const Diagnosis* diagnosis, const std::string& program,
                   std::optional<int> code) {
  const bool has_failed = code ? *code != 0 : diagnosis != nullptr;
  return {{"schema", json_schema},
          {"program", text_or_null(program)},
          {"status", has_failed ? "failed" : "succeeded"},
          {"exit_code", code ? Json(*code) : Json()},
          {"diagnosis", diagnosis_json(diagnosis)}};
}

std::string termination_message(const Diagnosis& diagnosis) {
  const auto part = [](const std::string& text) {
    constexpr std::size_t longest = 2000;
    std::string shown = printable(join(split(text, "\r\n"), " "));
    // A cut at a space cannot fall inside a character.
    if (shown.size() > longest) shown = shown.substr(0, shown.rfind(' ', longest) + 1) + "...";
    return shown;
  };
  return fmt::format("Cause ({}): {}\nFix: {}\n", name_of(diagnosis.cause), part(diagnosis.summary),
                     part(diagnosis.remedy));
}

}  // namespace archreg
