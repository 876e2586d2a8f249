#include "diagnosis/diagnose.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include "diagnosis/rules.hpp"

namespace archreg {
namespace {

#define ARCHREG_RULE_ADDRESS(name) rules::name,
constexpr std::array rule_order{ARCHREG_RULES(ARCHREG_RULE_ADDRESS)};
#undef ARCHREG_RULE_ADDRESS

std::string code_name(const Fault& fault) {
  if (fault.code == SI_USER) return "SI_USER";
  if (fault.code == SI_TKILL) return "SI_TKILL";
  if (fault.code == SI_QUEUE) return "SI_QUEUE";
  if (fault.code == SI_KERNEL) return "SI_KERNEL";
  Strings names;
  if (fault.signal == SIGSEGV) names = {"SEGV_MAPERR", "SEGV_ACCERR"};
  if (fault.signal == SIGBUS) names = {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR"};
  if (fault.signal == SIGILL) names = {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP"};
  if (fault.signal == SIGFPE) names = {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF"};
  const auto index = static_cast<std::size_t>(fault.code) - 1;
  return index < names.size() ? names[index] : std::to_string(fault.code);
}

void add_ending(const Evidence& evidence, Values& facts) {
  const Ending& ending = evidence.ending;
  // The SIGKILL that enforced a limit is archreg's doing, and no evidence.
  const bool was_stopped = ending.limit == Limit::deadline || ending.limit == Limit::memory ||
                           (evidence.failure<Malformed>() != nullptr && ending.signal == SIGKILL);
  if (ending.signal && !was_stopped) facts["signal"] = signal_name(*ending.signal);
  if (ending.exit_code && !evidence.has_verdict()) facts["exit_code"] = *ending.exit_code;
  if (ending.fault) {
    facts["signal"] = signal_name(ending.fault->signal);
    facts["signal_code"] = code_name(*ending.fault);
    if (ending.fault->address) facts["address"] = fmt::format("{:#x}", *ending.fault->address);
  }
  if (!evidence.why_untraced.empty()) {
    facts["stack_note"] =
        evidence.why_untraced + (ending.backtrace.empty()
                                     ? ", so there is no stack"
                                     : ", so the stack is the process's own account");
  }
  if (evidence.is_command && !evidence.is_log) {
    facts["pid"] = ending.pid;
    facts["program"] = evidence.subject;
  }
}

void add_output(const Evidence& evidence, Values& facts) {
  facts["stderr"] = evidence.standard_error;
  if (!evidence.standard_output.empty()) facts["stdout"] = evidence.standard_output;
  if (const auto* error = evidence.failure<LoadError>()) facts["loader_error"] = error->message;
  if (!evidence.python_stack.empty()) facts["python_stack"] = evidence.python_stack;
  if (const auto* exception = evidence.failure<PythonException>()) {
    facts["python_stack"] = Strings(exception->frames.rbegin(), exception->frames.rend());
    facts["exception"] = exception->message;
    facts["exception_chain"] = exception->chain;
  } else if (const auto* error = evidence.failure<PluginError>()) {
    facts.emplace("message", error->message);
  }
}

void add_suspects(const Evidence& evidence, Values& facts) {
  Strings mapped;
  Strings not_found;
  for (const LinkGraph::Preload& preload : evidence.preloads) {
    add_once(preload.path.empty() ? not_found : mapped,
             preload.path.empty() ? preload.entry : preload.path);
  }
  facts["preload"] = mapped;
  if (!not_found.empty()) facts["preload_not_found"] = not_found;
  if (!evidence.debugger_hooks.empty()) facts["debugger_hooks"] = evidence.debugger_hooks;

  const Experiments& experiments = evidence.experiments;
  if (!experiments.log.empty()) facts["experiments"] = experiments.log;
  if (experiments.is_flaky) facts["flaky"] = true;
  if (!experiments.guilty.empty()) {
    facts["proof"] =
        fmt::format("fails {} times as it is, loads {} times {}", experiments.failures_with,
                    experiments.passes_without, describe_removal(experiments.guilty));
  }
}

Diagnosis first_finding(const Evidence& evidence) {
  for (const auto rule : rule_order) {
    if (auto finding = rule(evidence)) return std::move(*finding);
  }
  return {.cause = Cause::unknown,
          .summary = "It failed, and the evidence does not show why.",
          .remedy = "Read the evidence; 'archreg doctor' gathers it for a bug report."};
}

}  // namespace

void Diagnosis::rewrite(const std::function<std::string(const std::string&)>& change) {
  for (std::string* text : {&culprit, &summary, &remedy}) *text = change(*text);
  for (std::string& text : tries) text = change(text);
  for (auto& [name, value] : facts) {
    if (auto* text = std::get_if<std::string>(&value)) *text = change(*text);
    if (auto* texts = std::get_if<Strings>(&value)) {
      for (std::string& text : *texts) text = change(text);
    }
  }
}

Diagnosis diagnose(const Evidence& evidence, const Secrets& secrets) {
  Diagnosis diagnosis = first_finding(evidence);
  if (!evidence.is_command) diagnosis.phase = evidence.phase();
  diagnosis.is_known_error = evidence.known_error && !evidence.known_error->is_catch_all;
  if (evidence.known_error) diagnosis.tries = evidence.known_error->tries;
  diagnosis.backtrace = evidence.ending.backtrace;
  diagnosis.other_threads = evidence.ending.other_threads;
  add_ending(evidence, diagnosis.facts);
  add_output(evidence, diagnosis.facts);
  add_suspects(evidence, diagnosis.facts);
  if (evidence.experiments.is_flaky) diagnosis.summary += " It does not fail every time.";
  diagnosis.rewrite([&](const std::string& text) { return secrets.masked(text); });
  return diagnosis;
}

}  // namespace archreg
