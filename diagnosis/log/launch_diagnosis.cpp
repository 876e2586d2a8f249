#include "diagnosis/log/launch_diagnosis.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/log/launch_shortage.hpp"
#include "diagnosis/log/next_steps.hpp"
#include "diagnosis/log/place_diagnosis.hpp"
#include "diagnosis/log/stall.hpp"
#include "diagnosis/package_pins.hpp"
#include "support/printable.hpp"
#include "support/shell_line.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_cited_lines = 8;

using CitedLines = std::vector<const LogLine*>;

CitedLines lines_to_cite(const Reading& reading, const Attempt& attempt) {
  const LoggedFailure& failure = *reading.failure;
  if (failure.traceback) {
    CitedLines lines;
    for (const PrintedException& each : failure.traceback->chain()) {
      if (each.place != nullptr) lines.push_back(each.place);
    }
    // The log ends inside the traceback, which leaves the words that lead up to it.
    if (lines.empty() && failure.first > 0) lines.push_back(attempt.lines[failure.first - 1]);
    return lines.empty() ? CitedLines{attempt.lines[failure.first]} : lines;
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

// They are masked together, since a key's marker and its body are on different lines.
Strings texts_of(const CitedLines& lines, const Secrets& secrets) {
  Strings texts;
  for (const LogLine* line : lines) texts.push_back(shown_line(*line, secrets));
  texts = split(secrets.masked(join(texts, "\n")), "\n", EmptyPieces::keep);
  texts.resize(lines.size());
  return texts;
}

void cite(Diagnosis& diagnosis, const Reading& reading, const LogStory& story) {
  const Attempt& attempt = *story.outcome().attempt;
  CitedLines lines = lines_to_cite(reading, attempt);
  // A row may rest on a line from before the exception.
  if (reading.match && reading.exception != nullptr) {
    const std::string& matched = reading.match->error.lines;
    const std::string start = matched.substr(0, std::min<std::size_t>(matched.find('\n'), 200));
    const auto end = attempt.lines.begin() + static_cast<long>(reading.failure->first);
    const auto before = std::find_if(attempt.lines.begin(), end, [&](const LogLine* line) {
      return !start.empty() && line->text.starts_with(start);
    });
    if (before != end && !contains(reading.exception->message, start))
      lines.insert(lines.begin(), *before);
  }
  Strings cited = texts_of(lines, story.secrets());
  for (std::size_t index = 0; index < lines.size(); ++index) {
    cited[index] = fmt::format("{}: {}", lines[index]->number, cited[index]);
  }
  diagnosis.facts["log_lines"] = cited;
  const std::string source(trim(reading.failure->source));
  if (!source.empty()) diagnosis.facts["log_source"] = source;
}

}  // namespace

std::string port_of(const EngineLaunch& launch, const LogStory& story) {
  // Of an option that is given twice, the last counts.
  static const Pattern option(R"(^.*(?:--port[ =]|'port': ?|\bport[=:] ?)(\d{2,5})\b)");
  std::string port = option.first_group(join(launch.words, " "));
  if (const Attempt* attempt = story.outcome().attempt) {
    for (std::size_t at = 0; at < std::min<std::size_t>(attempt->lines.size(), 200) && port.empty();
         ++at) {
      port = option.first_group(attempt->lines[at]->text);
    }
  }
  if (!port.empty() || launch.engine == nullptr || launch.words.empty()) return port;
  const bool has_seen_arguments = launch.is_whole || !launch.model.empty();
  return has_seen_arguments ? launch.engine->launch.port : "";
}

void add_reading(Evidence& evidence, const Reading& reading, const EngineLaunch& launch,
                 const LogStory& story) {
  const Manifest* engine = launch.engine != nullptr ? launch.engine : reading.engine;
  if (engine != nullptr) evidence.engine = engine->kind;
  const Strings cited = texts_of(lines_to_cite(reading, *story.outcome().attempt), story.secrets());
  evidence.told = cited[0];
  evidence.is_told_in_vain =
      reading.kind == Reading::Kind::consequence || reading.kind == Reading::Kind::unclear;
  if (evidence.is_log) evidence.standard_error = join(cited, "\n") + "\n";
  if (reading.exception != nullptr) {
    constexpr std::size_t longest_message = 2000;
    const auto& printed = reading.failure->traceback->chain();
    ExceptionChain chain(printed.begin(), printed.end());
    for (RaisedException& each : chain) {
      each.message = story.secrets().masked_start(each.message, longest_message);
    }
    PythonException facts = analyse_exception(chain, reading.exception - printed.data());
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
    const std::string port = port_of(launch, story);
    if (!port.empty()) error.culprit = "port " + port;
  }
}

void add_story(Diagnosis& diagnosis, const Reading* reading, const EngineLaunch& launch,
               const LogStory& story) {
  const LaunchOutcome& outcome = story.outcome();
  const FailurePlace place = place_of(story, reading);
  if (place.phase) diagnosis.launch_phase = words_for(*place.phase).name;
  if (reading != nullptr) {
    add_place(diagnosis, place, *reading, story);
    add_shortage(diagnosis, place, *reading, story.guide());
    cite(diagnosis, *reading, story);
  }
  // Where the words say little, how far it got says more.
  constexpr std::array wordless{Cause::unknown, Cause::killed, Cause::timeout, Cause::crash};
  if (std::ranges::find(wordless, diagnosis.cause) != wordless.end() &&
      outcome.attempt != nullptr) {
    const Attempt& attempt = *outcome.attempt;
    Stall stall =
        stall_of(attempt, reading != nullptr ? reading->failure->first : attempt.lines.size());
    if (diagnosis.cause != Cause::timeout) stall = {.step = stall.step, .activity = stall.activity};
    const std::string step = outcome.was_ready ? "It had become ready." : last_step_text(stall);
    if (outcome.was_ready || stall.step != nullptr)
      diagnosis.summary += (diagnosis.summary.ends_with('.') ? " " : ". ") + step;
  }
  if (outcome.restarts > 0) diagnosis.facts["restarts"] = outcome.restarts;
  if (!outcome.other_failed.empty()) diagnosis.facts["also_failed"] = outcome.other_failed;
  diagnosis.rewrite([&](const std::string& text) { return story.secrets().masked(text); });
  add_next_steps(diagnosis, launch, story.secrets());
}

std::optional<Diagnosis> diagnose_log(const LogStory& story) {
  const LaunchOutcome& outcome = story.outcome();
  if (outcome.status == LaunchStatus::not_ready) return diagnose_stall(story);
  if (outcome.status != LaunchStatus::failed || !outcome.root) return std::nullopt;
  const Reading& reading = outcome.root->reading;
  const EngineLaunch launch = launch_in_log(story, reading.engine);
  Evidence evidence{.is_command = true, .is_log = true};
  add_reading(evidence, reading, launch, story);
  Diagnosis diagnosis = diagnose(evidence, story.secrets());
  add_story(diagnosis, &reading, launch, story);
  return diagnosis;
}

Json launch_report(LaunchStatus status, const Diagnosis* diagnosis, const std::string& program,
                   std::optional<int> code) {
  return {{"schema", json_schema},
          {"program", text_or_null(program)},
          {"status", status == LaunchStatus::failed      ? "failed"
                     : status == LaunchStatus::not_ready ? "not_ready"
                                                         : "succeeded"},
          {"exit_code", code ? Json(*code) : Json()},
          {"diagnosis", diagnosis_json(diagnosis)}};
}

std::string termination_message(const Json& diagnosis) {
  constexpr std::size_t kept_bytes = 4096;
  const Json& fix = member(diagnosis, "fix");
  const auto part = [&](const std::string& text) {
    const std::size_t longest = fix.is_null() ? 2000 : 1000;
    std::string shown = printable(join(split(text, "\r\n"), " "));
    // A cut at a space cannot fall inside a character.
    if (shown.size() > longest) shown = shown.substr(0, shown.rfind(' ', longest) + 1) + "...";
    return shown;
  };
  std::string message =
      fmt::format("Cause ({}): {}\nFix: {}\n", member_text(diagnosis, "cause"),
                  part(member_text(diagnosis, "summary")), part(member_text(diagnosis, "remedy")));
  if (fix.is_null()) return message;
  // A command that was cut would be another launch, so a line is whole or absent.
  const auto add = [&](const std::string& line) {
    if (message.size() + line.size() < kept_bytes) message += line + "\n";
  };
  for (const Json& cost : member(fix, "costs")) add("Cost: " + part(plain_text(cost)));
  add("Rehearsed, and starts: " + pasteable_line(member_text(fix, "command")));
  return message;
}

}  // namespace archreg
