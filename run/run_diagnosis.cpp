#include "run/run_diagnosis.hpp"

#include <fmt/format.h>

#include <csignal>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/log/launch_diagnosis.hpp"
#include "diagnosis/log/stall.hpp"
#include "run/engine_process.hpp"
#include "run/hidden_package.hpp"
#include "run/port_holder.hpp"
#include "run/run_endings.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {
using Kind = Reading::Kind;

EngineLaunch launch_in_tree(const WatchedRun& run, const Manifests& adapters) {
  EngineLaunch launch = launch_in_command(run.command, adapters);
  if (launch.engine == nullptr)
    launch = launch_in_command(run.observation.worker.command, adapters);
  for (const Ending& each : run.observation.descendants) {
    if (launch.engine == nullptr) launch = launch_in_command(each.command, adapters);
  }
  if (launch.engine == nullptr) return launch;
  const Ending* process = failed_engine(run.observation, adapters);
  const Environment own = process != nullptr ? Environment(process->environment) : run.environment;
  Environment variables(launch.variables);
  for (const auto& [name, value] : added_variables(run, *launch.engine, own)) {
    if (value && !variables.find(name)) launch.variables.push_back(name + "=" + *value);
  }
  return launch;
}

// The tables and the rules also serve `explain`, for which that is a next step.
std::string without_advice_to_run(const std::string& remedy) {
  static const Pattern sentence(R"((?:^|(?<=\. ))[^.]*'archreg run'.*?(?:\.$|\. ))");
  const auto match = sentence.find(remedy);
  if (!match) return remedy;
  const std::string others = std::string(remedy).erase(match->position, match->group(0).size());
  return others.empty() ? "Read the engine's output above." : std::string(trim(others));
}

class RunDiagnoser {
 public:
  explicit RunDiagnoser(const WatchedRun& run)
      : run_(run), observation_(run.observation), secrets_(run.environment) {
    secrets_.learn_arguments(run.command);
    learn_secrets(observation_.worker);
    for (const Ending& each : observation_.descendants) learn_secrets(each);
  }

  RunResult result(LaunchWatch& watch) const {
    const LogExcerpt* excerpt = watch.excerpt();
    const bool is_clean = observation_.worker.is_clean();
    if (is_clean && (excerpt == nullptr || excerpt->milestones_seen() == 0) &&
        observation_.descendants.empty())
      return success(false);
    const LaunchTables& tables = watch.tables();
    const EngineLaunch launch = launch_in_tree(run_, tables.adapters());
    const auto silence = excerpt == nullptr ? std::make_unique<LogExcerpt>(Strings{}) : nullptr;
    const LogStory story(excerpt != nullptr ? *excerpt : *silence, tables, secrets_, launch.engine);
    const LaunchOutcome& outcome = story.outcome();
    const bool has_begun = outcome.attempt != nullptr && outcome.attempt->has_begun();
    if (outcome.status == LaunchStatus::failed && (has_begun || outcome.was_ready)) {
      return {LaunchStatus::failed, failure(story, launch)};
    }
    if (outcome.status == LaunchStatus::not_ready && is_unready(outcome, *excerpt)) {
      return {LaunchStatus::not_ready, diagnose_stall(story)};
    }
    const bool has_served = outcome.status == LaunchStatus::succeeded;
    if (const Ending* engine = is_clean ? hidden_death(outcome, tables.adapters()) : nullptr) {
      return {LaunchStatus::failed, failure(story, launch, engine->signal ? engine : nullptr)};
    }
    if (is_clean || (has_served && outcome.stop != nullptr &&
                     (watch.was_command_stopped() || ended_by_stop()))) {
      // The log takes a worker that dies as the server stops for part of the stop. With no signal,
      // the death is why it stopped.
      const bool has_lost_worker =
          !watch.was_stopped() && outcome.root && outcome.root->reading.has_cause(Cause::unknown) &&
          first_descendant(observation_,
                           [](const Ending& each) { return each.signal.has_value(); }) != nullptr;
      if (!has_lost_worker) return success(has_served && watch.was_stopped());
    }
    return {LaunchStatus::failed, failure(story, launch)};
  }

 private:
  // A pipeline has the status of its last command, so `ENGINE | tee` succeeds whatever happens. A
  // script may well end a ready server with SIGKILL.
  const Ending* hidden_death(const LaunchOutcome& outcome, const Manifests& adapters) const {
    const bool has_served = outcome.status == LaunchStatus::succeeded;
    if (outcome.stop != nullptr || (has_served && outcome.is_restart)) return nullptr;
    return last_descendant(observation_, [&](const Ending& each) {
      const bool has_failed = has_served
                                  ? has_crashed(each) && !each.is_followed_by_program
                                  : !LaunchWatch::is_request_to_stop(each.signal.value_or(0));
      return has_failed && is_engines_command(each.command, adapters);
    });
  }

  // A shell passes the signal on as its exit code, and `timeout` gives 124.
  bool ended_by_stop() const {
    const Ending& command = observation_.worker;
    return command.exit_code == 124 || LaunchWatch::is_request_to_stop(command.signal.value_or(
                                           command.exit_code.value_or(0) - 128));
  }

  // Otherwise it has died without a word, or was no server, and has done its work.
  bool is_unready(const LaunchOutcome& outcome, const LogExcerpt& excerpt) const {
    if (excerpt.has_losses()) return false;
    const bool has_crash =
        has_crashed(observation_.worker) || first_descendant(observation_, has_crashed) != nullptr;
    // Only archreg's own line has no number, and it is sure of the signal.
    if (outcome.stop != nullptr)
      return !has_crash || outcome.attempt->lines[outcome.stop->at]->number == 0;
    return observation_.worker.is_clean() && outcome.attempt->first(Mark::server) != nullptr &&
           worth_a_warning(observation_, false) == nullptr;
  }

  RunResult success(bool was_stopped) const {
    const Ending* ending = worth_a_warning(observation_, was_stopped);
    if (ending == nullptr) return {};
    Diagnosis diagnosis = conclude(evidence_of(*ending));
    diagnosis.is_warning = true;
    return {LaunchStatus::succeeded, std::move(diagnosis)};
  }

  Diagnosis failure(const LogStory& story, EngineLaunch launch,
                    const Ending* dead_engine = nullptr) const {
    const std::optional<RootCause>& root = story.outcome().root;
    const Reading* reading = root ? &root->reading : nullptr;
    const Ending* struck =
        dead_engine != nullptr ? dead_engine : struck_process(observation_, root);
    if (reading != nullptr && !is_borne_out(*reading, struck)) reading = nullptr;
    if (launch.engine == nullptr && reading != nullptr) {
      launch = launch_in_log(story, reading->engine);
      launch.release.clear();  // The engine and the GPU are here.
      launch.gpu = {};
      if (launch.engine == nullptr) launch.words = run_.command;
    }

    Evidence evidence =
        evidence_of(struck != nullptr ? *struck : failing_process(observation_, reading));
    if (launch.engine != nullptr) evidence.engine = launch.engine->kind;
    if (reading != nullptr) add_reading(evidence, *reading, launch, story);
    // The rules for the loader look at the files, which a message alone cannot overrule.
    if (reading != nullptr && is_loaders(*reading)) evidence.known_error.reset();
    // Where Python exits is the same for every exception.
    if (struck == nullptr && reading != nullptr && reading->kind == Kind::reason) {
      evidence.ending.backtrace.clear();
    }
    Diagnosis diagnosis = conclude(std::move(evidence));
    if (diagnosis.cause == Cause::address_in_use) name_port_holder(diagnosis);
    if (diagnosis.cause == Cause::unknown && reading == nullptr) {
      blame_held_port(diagnosis, last_line(observation_.standard_error), port_of(launch, story));
    }
    add_story(diagnosis, reading, launch, story);
    diagnosis.remedy = without_advice_to_run(diagnosis.remedy);
    const Ending* crashed = first_descendant(observation_, has_crashed);
    if (struck == nullptr && crashed != nullptr) {
      diagnosis.facts["other_crash"] = fmt::format(
          "{} in {} (pid {})", signal_name(fatal_signal(*crashed)), crashed->program, crashed->pid);
    }
    return diagnosis;
  }

  void learn_secrets(const Ending& ending) {
    secrets_.learn(Environment(ending.environment));
    secrets_.learn_arguments(ending.command);
  }

  bool is_borne_out(const Reading& reading, const Ending* struck) const {
    if (struck != nullptr) {
      return has_crashed(*struck) && reading.failure->progress_after < going_on &&
             explains_crash(reading, fatal_signal(*struck) == SIGABRT);
    }
    // A death that the tracer saw has been weighed already.
    return reading.kind != Kind::death || !observation_.why_untraced.empty() ||
           first_descendant(observation_,
                            [](const Ending& each) { return each.signal.has_value(); }) == nullptr;
  }

  Environment environment_of(const Ending& ending) const {
    return ending.program.empty() ? run_.environment : Environment(ending.environment);
  }

  std::string end_of(const std::string& output) const {
    constexpr std::size_t kept = 16 << 10;
    std::string text =
        secrets_.masked(output.substr(output.size() - std::min(output.size(), 16 * kept)));
    if (text.size() <= kept) return text;
    const std::size_t start = text.size() - kept;
    const std::size_t gap = text.find_first_of(" \n", start);
    return text.substr(gap != std::string::npos ? gap + 1 : start);
  }

  Evidence evidence_of(const Ending& ending) const {
    return {.subject = ending.program.empty() ? run_.program : ending.program,
            .is_command = true,
            .ending = ending,
            .standard_error = end_of(observation_.standard_error),
            .why_untraced = observation_.why_untraced,
            .interpreter = interpreter_of_process(ending, environment_of(ending))};
  }

  Diagnosis conclude(Evidence evidence) const {
    const Environment environment = environment_of(evidence.ending);
    LinkGraph graph(evidence.subject, environment, evidence.ending.working_folder);
    const Strings named = libraries_named(evidence.last_words());
    // Checking an engine's every library takes a second, and has nothing to say about a refusal.
    if (!named.empty() || evidence.told.empty() || evidence.is_told_in_vain) {
      for (const std::string& path : evidence.ending.mapped) {
        if (contains(file_name(path), ".so") && exists(path)) graph.open(path);
      }
    }
    for (const std::string& name : named) graph.open(name);
    add_surroundings(evidence, graph, environment);
    // The process found these through some other object's search path.
    std::erase_if(evidence.links.libraries, [&](const MissingLibrary& library) {
      return std::ranges::any_of(evidence.ending.mapped, [&](const std::string& path) {
        return file_name(path).starts_with(library.name);
      });
    });
    note_hidden_package(evidence, environment);

    Diagnosis diagnosis = diagnose(evidence, secrets_);
    if (!evidence.debugger_hooks.empty()) {
      diagnosis.remedy +=
          secrets_.masked(fmt::format(" It ran under a debugger's hooks ({}); try it without them.",
                                      join(evidence.debugger_hooks, ", ")));
    }
    return diagnosis;
  }

  const WatchedRun& run_;
  const Observation& observation_;
  Secrets secrets_;
};

}  // namespace

RunResult diagnose_run(const WatchedRun& run, LaunchWatch& watch) {
  watch.finish(run.observation.worker.is_clean() && run.observation.descendants.empty());
  return RunDiagnoser(run).result(watch);
}

bool is_worth_telling(const Diagnosis& diagnosis) {
  if (diagnosis.cause == Cause::exited) {
    return std::ranges::any_of(
        Strings{"debugger_hooks", "check_command", "other_crash"},
        [&](const std::string& fact) { return diagnosis.facts.contains(fact); });
  }
  const auto signal = diagnosis.facts.find("signal");
  return signal == diagnosis.facts.end() ||
         (signal->second != Value("SIGINT") && signal->second != Value("SIGPIPE"));
}

}  // namespace archreg
