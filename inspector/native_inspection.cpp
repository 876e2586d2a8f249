#include "inspector/native_inspection.hpp"

#include <fmt/format.h>

#include "inspector/diagnosis/diagnose.hpp"
#include "inspector/worker_runs.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;

class NativeInspection {
 public:
  NativeInspection(const Plugin& plugin, const Workbench& bench)
      : plugin_(plugin),
        bench_(bench),
        command_{bench.installation.program("worker"), plugin.path},
        graph_(command_[0], bench.environment) {
    if (plugin.is_engine()) command_.insert(command_.begin() + 1, plugin.adapter);
  }

  Inspection run() {
    if (plugin_.is_engine() && read_elf_file(plugin_.adapter).problem) {
      throw Error("this installation's adapter is missing or damaged: " + plugin_.adapter);
    }
    const ElfFile file = read_elf_file(plugin_.path);
    for (const std::string& name : file.declared_architectures) {
      if (is_valid_name(name) && !plugin_.is_engine()) result_.architectures[name];
    }
    result_.has_every_name = !result_.architectures.empty();
    result_.dependencies.paths = {plugin_.path};

    Evidence evidence{.subject = plugin_.path, .bad_subject = file.problem};
    if (!file.problem && file.is_program) {
      evidence.bad_subject = {file.path, Defect::not_shared, "is a program, not a shared library"};
    }
    if (evidence.bad_subject) {
      result_.diagnosis = diagnose(evidence, bench_.secrets);
      return std::move(result_);
    }
    const auto first = WorkerRuns(bench_, command_).first();
    if (!first) {
      result_.diagnosis = lost_supervisor(plugin_);
    } else if (first->observation.exec_error != 0) {
      throw_system_error("cannot start " + command_[0], first->observation.exec_error);
    } else {
      conclude(*first);
    }
    return std::move(result_);
  }

 private:
  void conclude(const Run& run) {
    const Report& report = run.report;
    // The worker opens the engine before its adapter.
    for (auto path = command_.rbegin(); path + 1 != command_.rend(); ++path) {
      if (report.phase != Phase::start) graph_.open(*path);
    }
    follow_loader(report, graph_);
    result_.formats = report.formats;
    result_.version = report.version;
    result_.peak_memory = run.observation.worker.peak_memory;
    result_.longest_wait = run.observation.longest_wait;

    if (run.health() == Run::Health::broken) {
      for (const auto& [name, capabilities] : report.architectures) result_.architectures[name];
    } else if (report.has_no_entry) {
      // One that declares architectures was meant to be a plugin.
      if (result_.architectures.empty()) result_.outcome = Outcome::not_a_plugin;
    } else if (report.declined) {
      result_.outcome = Outcome::declined;
    } else {
      take_description(report);
    }
    if (result_.outcome != Outcome::described || run.health() != Run::Health::sound) {
      result_.diagnosis = investigate(run);
      result_.diagnosis->is_warning =
          result_.outcome == Outcome::described || result_.outcome == Outcome::not_a_plugin;
    }
    list_dependencies(report);
  }

  void take_description(const Report& report) {
    Strings undeclared;
    for (const auto& [name, capabilities] : report.architectures) {
      if (result_.has_every_name && !result_.architectures.contains(name))
        undeclared.push_back(name);
    }
    result_.architectures.clear();
    for (const auto& [name, capabilities] : report.architectures) {
      result_.architectures[name].capabilities = capabilities;
    }
    for (const auto& [name, message] : report.architecture_errors) {
      const Evidence evidence{
          .subject = plugin_.path,
          .report = {.phase = Phase::exit, .result_phase = Phase::describe, .error = message}};
      result_.architectures[name] = {.failure = diagnose(evidence, bench_.secrets)};
    }
    result_.outcome = Outcome::described;
    result_.has_every_name = true;
    if (undeclared.empty()) return;
    result_.diagnosis = {
        .cause = "plugin_error",
        .culprit = plugin_.path,
        .summary = fmt::format("{} provides {}, which its ELF note leaves out, so that would be "
                               "called unsupported if the plugin broke.",
                               plugin_.path, undeclared[0]),
        .remedy = "Use ARCHREG_DECLARE_ARCHITECTURE for every name, or for none.",
        .facts = {{"undeclared", undeclared}},
        .is_warning = true,
        .phase = Phase::describe};
  }

  Diagnosis investigate(const Run& run) {
    Evidence evidence = gather_evidence(run, plugin_.path, graph_, bench_);
    const bool is_in_doubt =
        result_.outcome == Outcome::broken || result_.outcome == Outcome::described;
    if (is_in_doubt && run.health() != Run::Health::sound && !run.report.foreign_abi) {
      double budget = bench_.settings.experiment_seconds();
      WorkerRuns(bench_, command_).experiment_on(run, graph_, evidence, budget);
    }
    if (is_in_doubt) add_diagnosis_inputs(graph_, evidence, paths_);
    if (const auto& passing = evidence.experiments.passing_run;
        passing && result_.outcome == Outcome::broken) {
      for (const auto& [name, capabilities] : passing->report.architectures) {
        result_.architectures[name].capabilities_if_fixed = capabilities;
      }
    }
    return diagnose(evidence, bench_.secrets);
  }

  void list_dependencies(const Report& report) {
    paths_.insert(graph_.consulted().begin(), graph_.consulted().end());
    paths_.insert(plugin_.path);
    paths_.insert(report.files.begin(), report.files.end());
    result_.dependencies = {Strings(paths_.begin(), paths_.end()), report.loaded, report.variables};
  }

  const Plugin& plugin_;
  const Workbench& bench_;
  Strings command_;
  LinkGraph graph_;
  std::set<std::string> paths_;
  Inspection result_;
};

}  // namespace

Inspection inspect_native(const Plugin& plugin, const Workbench& bench) {
  return NativeInspection(plugin, bench).run();
}

}  // namespace archreg
