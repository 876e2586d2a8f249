#include "tools/run/run_diagnosis.hpp"

#include <fmt/format.h>

#include <csignal>

#include "inspector/diagnosis/diagnose.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool has_crashed(const Ending& ending) {
  return is_crash_signal(ending.fault ? ending.fault->signal : ending.signal.value_or(0));
}

bool died_in_loader(const Ending& ending) {
  return ending.exit_code && !ending.backtrace.empty() &&
         file_name(ending.backtrace[0].object).starts_with("ld-linux");
}

// Pipelines end with SIGPIPE, and programs stop their own helpers with SIGTERM or SIGINT.
bool was_killed(const Ending& ending, const Observation& run) {
  if (!ending.signal || ending.signal == SIGPIPE) return false;
  if (ending.signal == SIGKILL) return true;
  return !run.worker.is_clean() && !(ending.fault && ending.fault->sender == run.worker.pid);
}

Diagnosis diagnose_process(const Ending& ending, const Observation& run, const std::string& program,
                           const Environment& fallback_environment) {
  const Environment environment =
      ending.program.empty() ? fallback_environment : Environment(ending.environment);
  Evidence evidence{.subject = ending.program.empty() ? program : ending.program,
                    .is_command = true,
                    .ending = ending,
                    .standard_error = run.standard_error,
                    .why_untraced = run.why_untraced};
  LinkGraph graph(evidence.subject, environment, ending.working_folder);
  for (const std::string& path : ending.mapped) {
    if (contains(file_name(path), ".so") && exists(path)) graph.open(path);
  }

  for (const std::string& name : libraries_named(evidence.last_words())) graph.open(name);
  add_surroundings(evidence, graph, environment);

  Secrets secrets(fallback_environment);
  secrets.learn(environment);
  Diagnosis diagnosis = diagnose(evidence, secrets);
  if (!evidence.debugger_hooks.empty()) {
    diagnosis.remedy +=
        secrets.masked(fmt::format(" It ran under a debugger's hooks ({}); try it without them.",
                                   join(evidence.debugger_hooks, ", ")));
  }
  return diagnosis;
}

const Ending* first_to_blame(const Observation& run) {
  std::vector<const Ending*> endings;
  endings.reserve(run.descendants.size() + 1);
  for (const Ending& ending : run.descendants) endings.push_back(&ending);
  endings.push_back(&run.worker);
  const auto first = [&](const auto& fits) -> const Ending* {
    const auto found =
        std::ranges::find_if(endings, [&](const Ending* each) { return fits(*each); });
    return found != endings.end() ? *found : nullptr;
  };
  if (const Ending* found = first(has_crashed)) return found;
  if (const Ending* found = first([](auto& each) { return each.limit != Limit::none; }))
    return found;
  if (run.worker.signal) return &run.worker;
  if (!run.worker.is_clean()) {
    if (const Ending* found = first(died_in_loader)) return found;
  }
  if (const Ending* found = first([&](auto& each) { return was_killed(each, run); })) return found;
  if (run.worker.is_clean()) return nullptr;
  const auto is_hooked = [](const Ending& each) {
    return !debugger_hooks(Environment(each.environment)).empty();
  };
  const auto hooked = std::find_if(run.descendants.rbegin(), run.descendants.rend(), is_hooked);
  return hooked != run.descendants.rend() ? &*hooked : &run.worker;
}

}  // namespace

std::optional<Diagnosis> diagnose_run(const Observation& observation, const std::string& program,
                                      const Environment& environment) {
  const Ending* ending = first_to_blame(observation);
  if (ending == nullptr) return std::nullopt;
  Diagnosis diagnosis = diagnose_process(*ending, observation, program, environment);
  diagnosis.is_warning = observation.worker.is_clean();
  return diagnosis;
}

bool is_worth_telling(const Diagnosis& diagnosis) {
  if (diagnosis.cause == Cause::exited) return diagnosis.facts.contains("debugger_hooks");
  const auto signal = diagnosis.facts.find("signal");
  return signal == diagnosis.facts.end() ||
         (signal->second != Value("SIGINT") && signal->second != Value("SIGPIPE"));
}

}  // namespace archreg
