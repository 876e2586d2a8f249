#include "run/reporter.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "diagnosis/diagnosis_text.hpp"
#include "diagnosis/log/launch_diagnosis.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

Json without_next_steps(Json diagnosis) {
  for (const char* key : {"check_command", "check_note", "fit_command"})
    diagnosis["evidence"].erase(key);
  return diagnosis;
}

void print_report(Terminal& out, const Json& report, Json diagnosis) {
  diagnosis["evidence"].erase("stderr");  // It is on the screen already.
  out.line({{"archreg: ", Tone::strong},
            fmt::format("{} {}", member_text(report, "program"), member_text(report, "status"))});
  print_evidence(out, diagnosis);
  print_conclusion(out, diagnosis);
}

std::string words_for_search(const std::string& outcome) {
  if (outcome == "found") return "found a launch that starts";
  if (outcome == "unproven") return "found a change, but could not prove that it starts";
  if (outcome == "interrupted") return "the search for a fix was interrupted";
  if (outcome == "out_of_time")
    return "the search ran out of time, so there may yet be a fix; raise --fix-budget";
  if (outcome == "not_reproduced") return "no fix, since a rehearsal does not meet this fault";
  if (outcome == "not_judged") return "no fix, since the launch could not be rehearsed";
  return "found no arguments or variables that fix it";
}

}  // namespace

Reporter::Reporter(const std::string& report_path, const std::string& termination_path,
                   bool is_json, const Environment& environment, std::vector<OutputTap>& taps)
    : report_file_(report_path, outputs::report),
      termination_log_(termination_path, outputs::termination_log),
      has_files_(!report_path.empty() || !termination_path.empty()),
      is_json_(is_json),
      environment_(environment),
      taps_(taps) {}

void Reporter::write_drafts(const Json& report) {
  report_file_.write_draft(json_text(report, 2) + "\n");
  termination_log_.write_draft(termination_message(report["diagnosis"]));
}

void Reporter::withdraw_drafts() {
  report_file_.withdraw_draft();
  termination_log_.withdraw_draft();
}

void Reporter::write_files(const Json& report) {
  report_file_.revise_or_warn(json_text(report, 2) + "\n");
  if (member(report["diagnosis"], "severity") == "error")
    termination_log_.revise_or_warn(termination_message(report["diagnosis"]));
}

void Reporter::revise_report(const Json& report) {
  if (report_file_.can_be_revised()) report_file_.revise_or_warn(json_text(report, 2) + "\n");
}

// A reader that has stalled gets the command's output and this later, from helpers that outlive
// archreg.
bool Reporter::print_in_turn(const std::function<void()>& print) {
  // How long a reader may take nothing. The helpers of a container's first process die with it.
  const int patience = getpid() == 1 ? 20000 : 1000;
  bool has_stalled = false;
  for (OutputTap& tap : taps_) {
    if (!tap.wait_until_passed_on(patience) && tap.has_stderr()) has_stalled = true;
  }
  if (!print) return !has_stalled;
  Pipe life = make_pipe();
  const pid_t teller = fork();
  if (teller == 0 && has_stalled) taps_.back().wait_until_passed_on(-1);
  try {
    if (teller <= 0) print();
  } catch (const Error&) {
    if (teller != 0) throw;
  }
  if (teller == 0) _exit(0);
  life.writer.reset();
  pollfd end{life.reader.get(), POLLIN};
  if (teller > 0 && (has_stalled || poll(&end, 1, patience) <= 0)) return false;
  if (teller > 0) waitpid(teller, nullptr, 0);
  return !has_stalled;
}

bool Reporter::print_json(const Json& report) {
  return print_in_turn([&] { write_all(STDERR_FILENO, json_text(report) + "\n"); });
}

bool Reporter::conclude(const Json& report, bool is_worth_telling) {
  write_files(report);
  if (is_json_) return print_json(report);
  if (!is_worth_telling) return print_in_turn({});
  return print_in_turn([&] {
    Terminal out(STDERR_FILENO, environment_);
    print_report(out, report, report["diagnosis"]);
    out.flush();
  });
}

bool Reporter::announce_search(const Json& report, double seconds) {
  write_files(report);
  if (is_json_) return print_json(report);
  return print_in_turn([&] {
    Terminal out(STDERR_FILENO, environment_);
    print_report(out, report, without_next_steps(report["diagnosis"]));
    out.line({{"archreg: ", Tone::strong},
              fmt::format("searching for a fix, for at most {} s; --fix-budget 0 turns that off",
                          seconds)});
    out.flush();
  });
}

bool Reporter::conclude_search(const Json& report) {
  const Json& diagnosis = report["diagnosis"];
  const std::string outcome = member_text(diagnosis["search"], "outcome");
  // Where a second text would follow the first, only news is worth it.
  const bool has_news = outcome == "found" || outcome == "unproven";
  if (has_news) {
    write_files(report);
  } else {
    revise_report(report);
  }
  if (is_json_) return print_json(report);
  return print_in_turn([&] {
    Terminal out(STDERR_FILENO, environment_);
    out.line({{"archreg: ", Tone::strong}, words_for_search(outcome)});
    print_conclusion(out, diagnosis);
    out.flush();
  });
}

bool Reporter::tell_trouble(const std::string& message) {
  return print_in_turn([&] { print_notice(message); });
}

}  // namespace archreg
