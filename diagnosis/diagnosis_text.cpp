#include "diagnosis/diagnosis_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/shell_line.hpp"

namespace archreg {
namespace {

// The JSON holds the rest.
constexpr std::size_t most_lines = 10;
constexpr std::size_t longest_line = 300;

void add_rows(std::vector<Line>& rows, const std::string& label, const Strings& lines) {
  for (const std::string& line : lines) {
    const bool is_cut = line.size() > longest_line;
    rows.push_back({{&line == lines.data() ? label : "", Tone::faint},
                    line.substr(0, longest_line) + (is_cut ? "..." : "")});
  }
}

Strings first_of(Strings lines) {
  if (lines.size() <= most_lines + 1) return lines;
  const std::size_t more = lines.size() - most_lines;
  lines.resize(most_lines);
  lines.push_back(fmt::format("... and {} more", more));
  return lines;
}

Strings last_lines_of(const std::string& text) {
  Strings lines = split(replace_all(text, "\r\n", "\n"), "\n");
  if (lines.size() > most_lines) {
    lines.erase(lines.begin(), lines.end() - most_lines);
    lines.insert(lines.begin(), "...");
  }
  return lines;
}

Strings stack_lines(const Json& frames) {
  Strings lines;
  for (const Json& frame : frames) {
    const std::string object = file_name(member_text(frame, "object"));
    const std::string function = member_text(frame, "function");
    std::string line =
        fmt::format("{}+{}", object.empty() ? "?" : object, member_text(frame, "offset"));
    if (!function.empty())
      line += fmt::format(" ({}+{})", function, member_text(frame, "function_offset"));
    if (lines.empty() || lines.back() != line) lines.push_back(line);  // Recursion shows once.
  }
  return first_of(lines);
}

std::string signal_line(const Json& evidence) {
  std::string line = member_text(evidence, "signal");
  if (evidence.contains("address")) {
    line += fmt::format(" ({}) at {}", member_text(evidence, "signal_code"),
                        member_text(evidence, "address"));
  }
  return line;
}

std::string summary_line(const Json& diagnosis) {
  return join(split(member_text(diagnosis, "summary"), "\r\n"), " ");
}

void print_fix(Terminal& out, const Json& fix, const std::string& remedy) {
  out.line({{"Fix:   ", Tone::strong}, pasteable_line(member_text(fix, "command"))});
  out.line({"       ", {"Rehearsed: it starts. ", Tone::good}, remedy});
  if (const std::string secrets = member_text(fix, "secret_variables"); !secrets.empty())
    out.line({fmt::format("       Set {} first.", secrets)});
  for (const Json& cost : member(fix, "costs"))
    out.line({{"Cost:  ", Tone::doubtful}, plain_text(cost)});
}

}  // namespace

std::optional<Cause> cause_of(const Json& diagnosis) {
  return cause_named(member_text(diagnosis, "cause"));
}

void print_evidence(Terminal& out, const Json& diagnosis) {
  const Json& evidence = member(diagnosis, "evidence");
  std::vector<Line> rows;
  const auto add_row = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) add_rows(rows, label, {text});
  };
  add_row("cause", member_text(diagnosis, "cause"));
  add_row("phase", member_text(diagnosis, "phase"));
  add_row("signal", signal_line(evidence));
  // These have rows of their own, or the conclusion states them.
  Strings shown_otherwise{
      "signal",     "signal_code", "address",  "backtrace",  "threads",      "stderr",
      "stdout",     "proof",       "culprits", "reason",     "lacking",      "untold",
      "plugin",     "used",        "hidden",   "defect",     "also_missing", "line",
      "column",     "limit",       "size",     "least_size", "formats",      "unrecognised_engine",
      "check_note", "fit_command"};
  if (evidence.contains("log_lines")) {
    shown_otherwise.insert(shown_otherwise.end(),
                           {"exception", "exception_chain", "check_command", "step_seconds"});
  }
  const std::string summary = member_text(diagnosis, "summary");
  for (const auto& [name, value] : evidence.items()) {
    const bool is_in_summary = value.is_string() && contains(summary, plain_text(value));
    const bool is_settled = name == "experiments" && evidence.contains("proof");
    const bool is_trivial = name.ends_with("chain") && value.size() < 2;
    if (has(shown_otherwise, name) || is_in_summary || is_settled || is_trivial) continue;
    Strings lines;
    for (const Json& item : value) lines.push_back(plain_text(item));
    // In a launch, the cause and its place stand for the rest of a long stack.
    if (name == "python_stack" && evidence.contains("log_lines") && lines.size() > 3)
      lines.resize(3);
    add_rows(rows, replace_all(name, "_", " "), first_of(lines));
  }
  add_rows(rows, "stack", stack_lines(member(evidence, "backtrace")));
  for (const Json& thread : member(evidence, "threads")) {
    Strings lines = stack_lines(member(thread, "backtrace"));
    lines.resize(std::min<std::size_t>(lines.size(), 4));
    add_rows(rows, "thread " + member_text(thread, "name"), lines);
  }
  add_rows(rows, "stdout", last_lines_of(member_text(evidence, "stdout")));
  if (!evidence.contains("log_lines")) {
    add_rows(rows, "stderr", last_lines_of(member_text(evidence, "stderr")));
  }
  add_row("proof", member_text(evidence, "proof"));
  out.table(rows, "  ");
}

void print_conclusion(Terminal& out, const Json& diagnosis) {
  const bool is_warning = member_text(diagnosis, "severity") == "warning";
  out.line({is_warning ? Span("Warning: ", Tone::doubtful) : Span("Cause: ", Tone::bad),
            summary_line(diagnosis)});
  const Json& others = member(diagnosis, "other_faults");
  for (const Json& other : others) out.line({{"Also:  ", Tone::bad}, summary_line(other)});
  if (diagnosis.contains("fix"))
    return print_fix(out, diagnosis["fix"], member_text(diagnosis, "remedy"));
  out.line(
      {{is_warning ? "Fix:     " : "Fix:   ", Tone::strong}, member_text(diagnosis, "remedy")});
  if (!others.empty()) out.line({"       ", member_text(others.back(), "remedy")});
  const Json& evidence = member(diagnosis, "evidence");
  const std::string check = member_text(evidence, "check_command");
  if (!contains(member_text(diagnosis, "remedy"), check))
    out.line({{"Check: ", Tone::strong}, check});
  if (evidence.contains("check_note")) out.line({"       ", member_text(evidence, "check_note")});
  if (!evidence.contains("fit_command")) return;
  out.line({{"Plan:  ", Tone::strong}, member_text(evidence, "fit_command")});
  out.line({"       That finds how many GPUs the model needs, and with which arguments."});
}

}  // namespace archreg
