#include <fmt/format.h>

#include <csignal>

#include "diagnosis/rules.hpp"
#include "support/files.hpp"

namespace archreg::rules {
namespace {

std::int64_t mebibytes(std::uint64_t bytes) { return static_cast<std::int64_t>(bytes >> 20); }

// With no telling frame, the subject is to blame only if nothing else could be.
std::string blamed_object(const Evidence& evidence) {
  for (const Frame& frame : evidence.ending.backtrace) {
    if (!is_runtime(frame.object) && evidence.preload_at(frame.object) == nullptr) {
      return frame.object;
    }
  }
  if (!evidence.python_stack.empty()) {
    return evidence.python_stack[0].substr(0, evidence.python_stack[0].rfind(':'));
  }
  const bool preloads_are_in_doubt = std::ranges::any_of(evidence.preloads, [&](auto& preload) {
    return !preload.path.empty() && !evidence.is_cleared(preload);
  });
  const bool subject_has_run = evidence.is_command || evidence.phase() != Phase::start;
  return subject_has_run && !preloads_are_in_doubt ? evidence.subject : "";
}

// " in libx.so (function+0x1a)"
std::string place(const Evidence& evidence) {
  const std::string object = blamed_object(evidence);
  const auto frame = std::ranges::find(evidence.ending.backtrace, object, &Frame::object);
  if (is_runtime(object) || frame == evidence.ending.backtrace.end()) {
    return evidence.python_stack.empty() ? "" : " at " + evidence.python_stack[0];
  }
  if (frame->function.empty()) return fmt::format(" in {} (+{:#x})", object, frame->offset);
  return fmt::format(" in {} ({}+{:#x})", object, frame->function, frame->function_offset);
}

bool stack_has(const Evidence& evidence, std::string_view function) {
  return std::ranges::any_of(evidence.ending.backtrace, [&](const Frame& frame) {
    return frame.function.starts_with(function);
  });
}

bool is_uncaught_exception(const Evidence& evidence) {
  return evidence.ending.signal == SIGABRT &&
         (stack_has(evidence, "std::terminate") || stack_has(evidence, "__cxa_throw"));
}

std::string kind_of_crash(const Evidence& evidence) {
  const std::optional<Fault>& fault = evidence.ending.fault;
  if (is_uncaught_exception(evidence)) return ", an uncaught C++ exception,";
  if (!fault || !fault->address || fault->signal != SIGSEGV) return "";
  if (fault->stack_overflow) return ", a stack overflow,";
  return *fault->address < 4096 ? ", through a null pointer," : "";
}

// The fatal signal, also where a handler turned it into an exit.
std::optional<int> crash_signal(const Ending& ending) {
  const auto signal = ending.fault ? ending.fault->signal : ending.signal;
  return signal && is_crash_signal(*signal) ? signal : std::nullopt;
}

std::string report_remedy(const std::string& culprit) {
  if (culprit.empty()) return "Find what the evidence points to, and update or remove it.";
  return fmt::format("Update or rebuild {}, or send its authors this evidence.",
                     file_name(culprit));
}

}  // namespace

Finding out_of_memory(const Evidence& evidence) {
  if (evidence.is_log) return std::nullopt;  // The table of errors has the words for that.
  const Ending& ending = evidence.ending;
  Diagnosis diagnosis{.cause = Cause::out_of_memory,
                      .culprit = evidence.subject,
                      .facts = {{"peak_memory_mib", mebibytes(ending.peak_memory)}}};
  if (ending.limit == Limit::memory) {
    diagnosis.summary = fmt::format("Memory use reached {} MiB {}, over the limit of {} MiB.",
                                    mebibytes(ending.peak_memory), evidence.when(),
                                    mebibytes(evidence.memory_limit));
    diagnosis.remedy = "Raise --memory-limit, if it really needs that much.";
    diagnosis.facts["memory_limit_mib"] = mebibytes(evidence.memory_limit);
  } else if (ending.limit == Limit::cgroup_memory) {
    diagnosis.summary = fmt::format("The kernel killed it for lack of memory {}, at {} MiB.",
                                    evidence.when(), mebibytes(ending.peak_memory));
    diagnosis.remedy = "Raise the memory limit of the container or cgroup, or free memory.";
    const auto limit = evidence.cgroup_memory_limit;
    diagnosis.facts["memory_limit_mib"] = limit ? Value(mebibytes(*limit)) : Value();
  } else if (evidence.exception().type == "MemoryError" ||
             (is_uncaught_exception(evidence) &&
              contains(evidence.last_words(), "std::bad_alloc"))) {
    diagnosis.summary = fmt::format("An allocation failed{} {}.", place(evidence), evidence.when());
    diagnosis.remedy = "Free memory or raise 'ulimit -v'; an absurd size is a bug in the caller.";
  } else {
    return std::nullopt;
  }
  return diagnosis;
}

Finding timeout(const Evidence& evidence) {
  if (evidence.ending.limit != Limit::deadline) return std::nullopt;
  return Diagnosis{
      .cause = Cause::timeout,
      .culprit = blamed_object(evidence),
      .summary = fmt::format("It was still running{} after {} s, {}.", place(evidence),
                             evidence.timeout, evidence.when()),
      .remedy = "If it is only slow, raise --timeout; if it hangs, the stack shows where.",
      .facts = {{"timeout_seconds", evidence.timeout}}};
}

Finding killed(const Evidence& evidence) {
  const Ending& ending = evidence.ending;
  if (!ending.signal) return std::nullopt;
  const int sender = ending.fault ? ending.fault->sender : 0;
  const bool from_outside = sender != 0 && sender != ending.pid;
  if (is_crash_signal(*ending.signal) && !from_outside) return std::nullopt;
  Diagnosis diagnosis{
      .cause = Cause::killed,
      .summary =
          fmt::format("It was killed by {} {}", signal_name(*ending.signal), evidence.when()),
      .remedy = "Look for what sends it: a watchdog, an orchestrator or an out-of-memory daemon."};
  if (sender == 0) {
    diagnosis.summary += "; the sender is unknown, and there is no sign of memory pressure.";
    return diagnosis;
  }
  const std::string name =
      ending.fault->sender_name.empty() ? "a process" : ending.fault->sender_name;
  diagnosis.facts = {{"sender", name}, {"sender_pid", sender}};
  if (from_outside) {
    diagnosis.culprit = ending.fault->sender_name;
    diagnosis.summary += fmt::format(", sent by {} (pid {}).", name, sender);
    diagnosis.remedy = fmt::format("Find out why {} (pid {}) sends it.", name, sender);
  } else {
    diagnosis.culprit = blamed_object(evidence);
    diagnosis.summary += ", which it raised itself.";
    diagnosis.remedy = report_remedy(diagnosis.culprit);
  }
  return diagnosis;
}

Finding illegal_instruction(const Evidence& evidence) {
  if (crash_signal(evidence.ending) != SIGILL) return std::nullopt;
  const std::string bytes = evidence.ending.fault ? evidence.ending.fault->instruction : "";
  const std::string culprit = blamed_object(evidence);
  const bool is_x86 = evidence.cpu_level.starts_with("x86");
  std::string kind;
  std::string remedy = fmt::format("Use a build of {} for {} or lower, or a newer CPU.",
                                   culprit.empty() ? "it" : file_name(culprit), evidence.cpu_level);
  if (is_x86 && bytes.starts_with('\x62')) kind = ", encoded as AVX-512 is,";
  if (is_x86 && bytes.starts_with("\x0f\x0b")) {
    kind = ", ud2, which is a deliberate trap on every CPU,";
    remedy = report_remedy(culprit);
  }
  Strings digits;
  for (const unsigned char byte : bytes) digits.push_back(fmt::format("{:02x}", byte));
  return Diagnosis{
      .cause = Cause::illegal_instruction,
      .culprit = culprit,
      .summary = fmt::format("An illegal instruction{}{} {}; this CPU is {}.", kind,
                             place(evidence), evidence.when(), evidence.cpu_level),
      .remedy = remedy,
      .facts = {{"instruction", join(digits, " ")}, {"cpu_level", evidence.cpu_level}}};
}

Finding crash(const Evidence& evidence) {
  const auto signal = crash_signal(evidence.ending);
  if (!signal) return std::nullopt;
  const std::string culprit = blamed_object(evidence);
  return Diagnosis{
      .cause = Cause::crash,
      .culprit = culprit,
      .summary = fmt::format("A crash with {}{}{} {}.", signal_name(*signal),
                             kind_of_crash(evidence), place(evidence), evidence.when()),
      .remedy = report_remedy(culprit)};
}

Finding exited(const Evidence& evidence) {
  const auto code = evidence.ending.exit_code;
  if (!code) return std::nullopt;
  const std::string culprit = blamed_object(evidence);
  const bool was_early = !evidence.is_command && !evidence.phases.is_finished();
  return Diagnosis{.cause = Cause::exited,
                   .culprit = culprit,
                   .summary = fmt::format("An exit with code {}{} {}{}.", *code, place(evidence),
                                          evidence.when(), was_early ? ", before any result" : ""),
                   .remedy = trim(evidence.standard_error).empty() && !evidence.is_command
                                 ? report_remedy(culprit)
                                 : "Read what it wrote to stderr, which may say why."};
}

}  // namespace archreg::rules
