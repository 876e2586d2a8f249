#include "inspector/python_inspection.hpp"

#include <fmt/format.h>

#include "inspector/diagnosis/diagnose.hpp"
#include "inspector/worker_runs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;
using Health = Run::Health;

// Each experiment imports the whole engine, so none is spent on what the evidence already settles.
// Nor is an engine kept waiting for a minute to prove a mere warning that the stack explains.
bool is_settled(const Diagnosis& diagnosis, const Evidence& evidence, const Run& run) {
  constexpr double slow_import = 8;
  const bool is_slow_warning =
      run.health() == Health::bad_exit && run.observation.longest_wait > slow_import;
  return diagnosis.cause == "fips_blocked" || (diagnosis.cause == "preload" && is_slow_warning) ||
         (evidence.report.shadows.empty() &&
          has({"missing_module", "missing_library", "version_conflict"}, diagnosis.cause));
}

bool could_come_from_forking(const Run& fork, const Report& parent) {
  const std::string message = fork.report.error.value_or("");
  return parent.forks_are_unsafe || !fork.report.exception ||
         contains_any(lower_case(message), {"fork", "partially initialized"});
}

Diagnosis removed(const std::string& name, const Removal& removal, const Plugin& plugin) {
  Diagnosis diagnosis{.cause = "removed", .culprit = name};
  if (removal.plugin.empty()) {
    diagnosis.summary =
        fmt::format("{} had {} until version {}.", plugin.kind, name, removal.last_version);
    diagnosis.remedy =
        fmt::format("Use {} {} or older, or another engine.", plugin.kind, removal.last_version);
    diagnosis.facts["last_version"] = removal.last_version;
  } else {
    diagnosis.summary = fmt::format("{} has moved {} to a plugin.", plugin.kind, name);
    diagnosis.remedy = fmt::format("Install the plugin at {}.", removal.plugin);
    diagnosis.facts["moved_to"] = removal.plugin;
  }
  return diagnosis;
}

class PythonInspection {
 public:
  PythonInspection(const Plugin& plugin, const Workbench& bench)
      : plugin_(plugin), bench_(bench), graph_(plugin.path, bench.environment) {}

  Inspection run(const Strings& names) {
    for (const std::string& part : {script(), plugin_.adapter}) {
      if (!is_regular_file(part)) throw Error("this installation lacks " + part);
    }
    const bool is_direct = names.size() == 1;
    const std::string focus = is_direct ? names[0] : "";
    auto run = runs(is_direct ? "direct" : "fork", names, focus).first();
    // One of the shared modules, which only some architectures need, may be what broke it.
    if (run && !is_direct && !run->report.listed.empty() && run->report.phase == Phase::load) {
      run = runs("cold-fork", names).first();
    }
    if (run && run->report.trouble) {
      throw Error(fmt::format("cannot fork workers in {}: {}", plugin_.path, *run->report.trouble));
    }
    if (!run) {
      result_.diagnosis = lost_supervisor(plugin_);
    } else if (run->observation.exec_error != 0) {
      result_.diagnosis = cannot_start(run->observation.exec_error);
    } else {
      conclude(*run, focus);
    }
    for (const std::string& name : names) {
      if (result_.architectures.contains(name)) result_.architectures[name].is_inspected = true;
    }
    for (auto& [name, architecture] : result_.architectures) {
      architecture.is_listed = listed_.contains(name);
    }
    paths_.insert(graph_.consulted().begin(), graph_.consulted().end());
    result_.dependencies.paths.assign(paths_.begin(), paths_.end());
    return std::move(result_);
  }

 private:
  std::string script() const { return bench_.installation.private_file("python/worker.py"); }

  WorkerRuns runs(const std::string& mode, const Strings& names,
                  const std::string& focus = {}) const {
    Strings command{plugin_.path,
                    script(),
                    plugin_.adapter,
                    std::to_string(bench_.settings.timeout),
                    std::to_string(bench_.settings.usable_jobs()),
                    mode};
    command.insert(command.end(), names.begin(), names.end());
    return {bench_, std::move(command), focus};
  }

  WorkerRuns runs_for(const std::string& name) const {
    return name.empty() ? runs("direct", {}) : runs("direct", {name}, name);
  }

  Diagnosis cannot_start(int code) const {
    if (code == EAGAIN || code == ENOMEM) throw_system_error("cannot start " + plugin_.path, code);
    return {.cause = "invalid_binary",
            .culprit = plugin_.path,
            .summary = fmt::format("{} cannot be started: {}.", plugin_.path, error_text(code)),
            .remedy =
                fmt::format("Name the Python interpreter that {} is installed for.", plugin_.kind),
            .phase = Phase::start};
  }

  void note_inputs(const Run& run) {
    follow_loader(run.report, graph_);
    paths_.insert(run.report.files.begin(), run.report.files.end());
    result_.longest_wait = std::max(result_.longest_wait, run.observation.longest_wait);
    result_.peak_memory = std::max(result_.peak_memory, run.observation.worker.peak_memory);
  }

  void conclude(Run& run, const std::string& focus) {
    const Report& report = run.report;
    note_inputs(run);
    listed_.insert(report.listed.begin(), report.listed.end());
    result_.formats = report.formats;
    result_.version = report.version;
    result_.dependencies.variables = report.variables;
    if (report.phase == Phase::start && run.observation.worker.is_clean()) {
      run.report.malformed = "it ended without a word, so it may not be a Python interpreter";
    }
    const bool has_names = !report.listed.empty();
    const bool broke_in_model = has_names && !focus.empty() && run.health() == Health::broken;
    if (!has_names || (run.health() == Health::broken && !broke_in_model)) {
      return fail_as_a_whole(run, focus);
    }

    result_.outcome = Outcome::described;
    result_.has_every_name = report.doubts.empty();
    result_.indirect_names = " " + report.indirect + " ";
    for (const std::string& name : report.listed) result_.architectures[name].is_inspected = false;
    if (!focus.empty()) take(focus, run);
    for (const Fork& fork : report.forks) take_fork(fork, run);
    if (!report.doubts.empty()) take_doubt(run);
    // So that names which are only guesses do not pile up.
    std::erase_if(result_.architectures, [&](const auto& entry) {
      return !entry.second.is_provided &&
             !contains(result_.indirect_names, " " + entry.first + " ");
    });
    if (run.health() == Health::bad_exit) {
      result_.diagnosis = investigate(run, "").failure;
      result_.diagnosis->is_warning = true;
    }
  }

  void fail_as_a_whole(const Run& run, const std::string& focus) {
    for (const std::string& name : listed_) result_.architectures[name];
    Architecture outcome = investigate(run, focus);
    result_.diagnosis = std::exchange(outcome.failure, std::nullopt);
    for (const std::string& name : listed_if_fixed_) {
      // What each would be capable of is found out when it is asked for.
      result_.architectures[name].is_inspected = false;
      listed_.insert(name);
    }
    if (outcome.capabilities_if_fixed) result_.architectures[focus] = std::move(outcome);
  }

  void take_doubt(const Run& run) {
    Run doubtful{{.worker = {.exit_code = 0}}, {.phase = Phase::exit, .result_phase = Phase::load}};
    doubtful.report.exceptions[""] = run.report.doubts[0];
    doubtful.report.focus_on("");
    result_.doubt = diagnose(evidence_of(doubtful), bench_.secrets);
    result_.doubt->summary =
        fmt::format("A plugin of {}'s, which might provide it, does not import. {}", plugin_.kind,
                    result_.doubt->summary);
  }

  // `run` was for this name alone, or is focused on it.
  void take(const std::string& name, const Run& run) {
    const Report& report = run.report;
    Architecture& architecture = result_.architectures[name] = {};
    if (run.health() == Health::broken) {
      architecture = investigate(run, name);
    } else if (const auto found = report.architectures.find(name);
               found != report.architectures.end()) {
      architecture.capabilities = found->second;
      if (report.servings.contains(name)) architecture.serving = report.servings.at(name);
    } else {
      architecture.is_provided = false;
      const auto removal = report.removals.find(name);
      if (removal != report.removals.end())
        architecture.failure = removed(name, removal->second, plugin_);
    }
  }

  void take_fork(const Fork& fork, const Run& parent) {
    Run whole{fork.observation};
    Ending& ending = whole.observation.worker;
    for (const Ending& seen : parent.observation.descendants) {
      if (seen.pid == ending.pid) ending = seen;
    }
    whole.observation.why_untraced = parent.observation.why_untraced;
    whole.observation.longest_wait = ending.limit == Limit::none ? fork.seconds : 0;
    whole.report = parse_report(whole.observation);
    whole.report.shadows = parent.report.shadows;
    note_inputs(whole);

    for (const std::string& name : fork.names) {
      Run run = whole;
      run.report.focus_on(name);
      if (run.health() != Health::broken) {
        take(name, run);
        continue;
      }
      // Failures that look alike are confirmed and investigated once.
      const Diagnosis likeness = diagnose(evidence_of(run), bench_.secrets);
      const auto [known, is_new] =
          failures_.try_emplace(likeness.cause + likeness.culprit + likeness.summary);
      if (is_new || !known->second) {
        const auto fresh =
            could_come_from_forking(run, parent.report) ? runs_for(name).first() : std::nullopt;
        if (fresh) note_inputs(*fresh);
        take(name, fresh ? *fresh : run);
        if (!fresh || fresh->fails_like(run)) known->second = result_.architectures[name].failure;
      } else {
        result_.architectures[name] = {.failure = known->second->proven ? known->second : likeness};
      }
    }
  }

  Evidence evidence_of(const Run& run) {
    Evidence evidence = gather_evidence(run, plugin_.path, graph_, bench_);
    evidence.is_python = true;
    evidence.engine = plugin_.kind;
    return evidence;
  }

  Architecture investigate(const Run& run, const std::string& name) {
    Evidence evidence = evidence_of(run);
    Architecture outcome{.failure = diagnose(evidence, bench_.secrets)};
    if (is_settled(*outcome.failure, evidence, run)) return outcome;
    runs_for(name).experiment_on(run, graph_, evidence, budget_);
    add_diagnosis_inputs(graph_, evidence, paths_);
    outcome.failure = diagnose(evidence, bench_.secrets);
    if (const auto& passing = evidence.experiments.passing_run) {
      const Report& report = passing->report;
      listed_if_fixed_ = report.listed;
      if (report.architectures.contains(name))
        outcome.capabilities_if_fixed = report.architectures.at(name);
      if (report.servings.contains(name)) outcome.serving = report.servings.at(name);
    }
    return outcome;
  }

  const Plugin& plugin_;
  const Workbench& bench_;
  LinkGraph graph_;
  double budget_ = bench_.settings.experiment_seconds(/*is_python=*/true);
  std::set<std::string> paths_{plugin_.path, plugin_.adapter, script()};
  std::map<std::string, std::optional<Diagnosis>> failures_;
  std::set<std::string> listed_;
  Strings listed_if_fixed_;
  Inspection result_;
};

}  // namespace

Inspection inspect_python(const Plugin& plugin, const Strings& names, const Workbench& bench) {
  return PythonInspection(plugin, bench).run(names);
}

}  // namespace archreg
