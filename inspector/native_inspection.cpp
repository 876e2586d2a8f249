#include "inspector/native_inspection.hpp"

#include <fmt/format.h>

#include <chrono>

#include "inspector/diagnosis/diagnose.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;
using Clock = std::chrono::steady_clock;

// The first library that came from a guilty folder, and that the passing run took from elsewhere.
std::optional<Shadowing> find_shadowing(const LinkGraph& graph, const Experiments& experiments) {
  for (const LinkGraph::Lookup& lookup : graph.lookups()) {
    if (lookup.found == nullptr || !experiments.passing_run) continue;
    const std::string& used = lookup.found->file.path;
    const bool is_guilty = std::ranges::any_of(experiments.guilty, [&](const Suspect& suspect) {
      return same_file(suspect.entry.empty() ? "." : suspect.entry, lookup.searched.back());
    });
    for (const std::string& path : experiments.passing_run->report.loaded) {
      if (is_guilty && file_name(path) == file_name(used) && !same_file(path, used)) {
        return Shadowing{used, path};
      }
    }
  }
  return std::nullopt;
}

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
    // A supervisor that someone killed says nothing about the plugin, so try once more.
    auto first = attempt(bench_.environment, bench_.settings.timeout);
    if (!first) first = attempt(bench_.environment, bench_.settings.timeout);
    if (first) {
      conclude(*first);
    } else {
      result_.diagnosis = {
          .cause = "unknown",
          .summary =
              "archreg's supervisor died or stalled twice while inspecting " + plugin_.path + ".",
          .remedy = "Find out what signals archreg-supervisor: the plugin, or something outside."};
    }
    return std::move(result_);
  }

 private:
  std::optional<Run> attempt(const Environment& environment, double timeout) const {
    auto observation = bench_.observe(command_, environment, timeout);
    if (!observation) return std::nullopt;
    if (observation->exec_error != 0) {
      throw_system_error("cannot start " + command_[0], observation->exec_error);
    }
    Report report = parse_report(*observation);
    return Run{std::move(*observation), std::move(report)};
  }

  std::optional<Run> rerun(const Environment& environment, double seconds) const {
    const double timeout = std::min(seconds, bench_.settings.timeout);
    auto run = attempt(environment, timeout);
    const bool was_cut_short = run && run->observation.worker.limit == Limit::deadline &&
                               timeout < bench_.settings.timeout;
    if (was_cut_short) return std::nullopt;
    return run;
  }

  void conclude(const Run& run) {
    const Report& report = run.report;
    follow_loader(report);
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
    list_dependencies(run);
  }

  void follow_loader(const Report& report) {
    // The worker opens the engine before its adapter.
    for (auto path = command_.rbegin(); path + 1 != command_.rend(); ++path) {
      if (report.phase != Phase::start) graph_.open(*path);
    }
    for (const DlopenCall& call : report.dlopen_calls) graph_.open(call.name, call.caller);
    for (const std::string& path : report.loaded) {
      if (contains(path, "/")) graph_.open(path);
    }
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
    Evidence evidence{.subject = plugin_.path,
                      .ending = run.observation.worker,
                      .report = run.report,
                      .standard_error = run.observation.standard_error,
                      .standard_output = run.observation.standard_output,
                      .why_untraced = run.observation.why_untraced,
                      .timeout = bench_.settings.timeout,
                      .memory_limit = bench_.memory_limit()};
    add_surroundings(evidence, graph_, bench_.environment);
    if (result_.outcome == Outcome::broken || result_.outcome == Outcome::described) {
      if (run.health() != Run::Health::sound && !run.report.foreign_abi)
        experiment_on(run, evidence);
    }
    if (const auto& passing = evidence.experiments.passing_run;
        passing && result_.outcome == Outcome::broken) {
      for (const auto& [name, capabilities] : passing->report.architectures) {
        result_.architectures[name].capabilities_if_fixed = capabilities;
      }
    }
    return diagnose(evidence, bench_.secrets);
  }

  void experiment_on(const Run& run, Evidence& evidence) {
    const double budget = bench_.settings.experiment_seconds();
    if (budget <= 0) return;
    const auto start = Clock::now();
    const std::string output = join(
        {evidence.standard_error, evidence.standard_output, run.report.error.value_or("")}, "\n");
    evidence.experiments = experiment(
        run, bench_.environment, suspects_in(bench_.environment, output),
        [this](const Environment& environment, double seconds) {
          return rerun(environment, seconds);
        },
        budget);
    evidence.shadowing = find_shadowing(graph_, evidence.experiments);
    if (const auto& passing = evidence.experiments.passing_run)
      loaded_if_fixed_ = passing->report.loaded;
    const double left = budget - std::chrono::duration<double>(Clock::now() - start).count();
    if (evidence.experiments.guilty.empty() && left > 0) watch_digests(run, left, evidence);
  }

  // Runs it again with a probe that sees which digests OpenSSL refuses, and to whom.
  void watch_digests(const Run& run, double seconds, Evidence& evidence) const {
    const bool has_libcrypto = std::ranges::any_of(graph_.objects(), [](const auto& object) {
      return object.file.soname.starts_with("libcrypto");
    });
    if (!has_libcrypto || run.report.load_error || run.observation.worker.limit != Limit::none)
      return;
    Environment environment = bench_.environment;
    Strings preloads = preload_entries(environment);
    preloads.push_back(bench_.installation.private_file("libdigest_probe.so"));
    environment.set("LD_PRELOAD", join(preloads, ":"));
    const auto watched = rerun(environment, seconds);
    if (watched && watched->fails_like(run)) {
      evidence.report.digest_calls = watched->report.digest_calls;
    }
  }

  void list_dependencies(const Run& run) {
    std::set<std::string> paths = graph_.consulted();
    paths.insert(plugin_.path);
    paths.insert(run.report.files.begin(), run.report.files.end());
    if (!result_.is_flawless()) {
      // A diagnosis also rests on the copies that were hidden, and on what the experiments loaded.
      for (const LinkGraph::Lookup& lookup : graph_.lookups()) {
        paths.insert(lookup.later_candidates.begin(), lookup.later_candidates.end());
      }
      paths.insert(loaded_if_fixed_.begin(), loaded_if_fixed_.end());
    }
    Strings loaded = run.report.loaded;
    std::erase_if(loaded,
                  [](auto& path) { return !contains(path, "/") || path.starts_with("/proc/"); });
    result_.dependencies = {Strings(paths.begin(), paths.end()), loaded, run.report.variables};
  }

  const Plugin& plugin_;
  const Workbench& bench_;
  Strings command_;
  LinkGraph graph_;
  Strings loaded_if_fixed_;
  Inspection result_;
};

}  // namespace

Inspection inspect_native(const Plugin& plugin, const Workbench& bench) {
  return NativeInspection(plugin, bench).run();
}

}  // namespace archreg
