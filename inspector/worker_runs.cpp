#include "inspector/worker_runs.hpp"

#include <chrono>

#include "support/files.hpp"

namespace archreg {
namespace {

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

// A debugger reaches into child processes through a sitecustomize module that sets a hook.
std::string find_debugger_hook(const Experiments& experiments) {
  for (const Suspect& suspect : experiments.guilty) {
    if (suspect.kind != Suspect::Kind::python_path) continue;
    for (const char* name :
         {"/sitecustomize.py", "/sitecustomize/__init__.py", "/usercustomize.py"}) {
      const std::string source = read_file(suspect.entry + name).value_or("");
      if (contains_any(source, {"settrace", "setprofile", "sys.monitoring", "pydevd", "debugpy"})) {
        return suspect.entry + name;
      }
    }
    if (is_debuggers_folder(suspect.entry)) return suspect.entry;
  }
  return {};
}

}  // namespace

std::optional<Run> WorkerRuns::attempt(const Environment& environment, double timeout) const {
  auto observation = bench_.observe(command_, environment, timeout);
  if (!observation) return std::nullopt;
  Report report = parse_report(*observation);
  report.focus_on(focus_);
  return Run{std::move(*observation), std::move(report)};
}

// A supervisor that someone killed says nothing about the plugin, so it gets a second try.
std::optional<Run> WorkerRuns::first() const {
  auto run = attempt(bench_.environment, bench_.settings.timeout);
  return run ? std::move(run) : attempt(bench_.environment, bench_.settings.timeout);
}

std::optional<Run> WorkerRuns::rerun(const Environment& environment, double seconds) const {
  const double timeout = std::min(seconds, bench_.settings.timeout);
  auto run = attempt(environment, timeout);
  if (!run || run->observation.exec_error != 0) return std::nullopt;
  const bool was_cut_short =
      run->observation.worker.limit == Limit::deadline && timeout < bench_.settings.timeout;
  return was_cut_short ? std::nullopt : std::move(run);
}

void WorkerRuns::experiment_on(const Run& failure, const LinkGraph& graph, Evidence& evidence,
                               double& budget) const {
  if (budget <= 0) return;
  using Clock = std::chrono::steady_clock;
  auto lap = Clock::now();
  const auto charge = [&] {
    const auto now = Clock::now();
    budget -= std::chrono::duration<double>(now - std::exchange(lap, now)).count();
  };
  const std::string output = join(
      {evidence.standard_error, evidence.standard_output, failure.report.error.value_or("")}, "\n");
  evidence.experiments = experiment(
      failure, bench_.environment, suspects_in(bench_.environment, output, evidence.is_python),
      [this](const Environment& environment, double seconds) {
        return rerun(environment, seconds);
      },
      budget);
  evidence.shadowing = find_shadowing(graph, evidence.experiments);
  evidence.debugger_hook = find_debugger_hook(evidence.experiments);
  charge();

  const bool has_libcrypto = std::ranges::any_of(graph.objects(), [](const auto& object) {
    return object.file.soname.starts_with("libcrypto");
  });
  // Python's hashlib tries every digest as it is imported, and its exceptions tell more.
  if (has_libcrypto && !evidence.is_python && evidence.experiments.guilty.empty() && budget > 0) {
    watch_digests(failure, budget, evidence);
    charge();
  }
}

// Runs it again with a probe that sees which digests OpenSSL refuses, and to whom.
void WorkerRuns::watch_digests(const Run& failure, double seconds, Evidence& evidence) const {
  if (failure.report.load_error || failure.observation.worker.limit != Limit::none) return;
  Environment environment = bench_.environment;
  Strings preloads = preload_entries(environment);
  preloads.push_back(bench_.installation.private_file("libdigest_probe.so"));
  environment.set("LD_PRELOAD", join(preloads, ":"));
  const auto watched = rerun(environment, seconds);
  if (watched && watched->fails_like(failure)) {
    evidence.report.digest_calls = watched->report.digest_calls;
  }
}

void follow_loader(const Report& report, LinkGraph& graph) {
  for (const DlopenCall& call : report.dlopen_calls) graph.open(call.name, call.caller);
  for (const std::string& path : report.loaded) {
    if (contains(path, "/")) graph.open(path);
  }
}

Evidence gather_evidence(const Run& run, const std::string& subject, LinkGraph& graph,
                         const Workbench& bench) {
  Evidence evidence{.subject = subject,
                    .ending = run.observation.worker,
                    .report = run.report,
                    .standard_error = run.observation.standard_error,
                    .standard_output = run.observation.standard_output,
                    .why_untraced = run.observation.why_untraced,
                    .timeout = bench.settings.timeout,
                    .memory_limit = bench.memory_limit()};
  take_python_stack(evidence);
  if (const std::string extension = evidence.exception_text("extension"); !extension.empty()) {
    graph.open(extension);
  } else if (evidence.report.exception) {
    for (const std::string& name : libraries_named(evidence.last_words())) graph.open(name);
  }
  add_surroundings(evidence, graph, bench.environment);
  return evidence;
}

void add_diagnosis_inputs(const LinkGraph& graph, const Evidence& evidence,
                          std::set<std::string>& paths) {
  for (const LinkGraph::Lookup& lookup : graph.lookups()) {
    paths.insert(lookup.later_candidates.begin(), lookup.later_candidates.end());
  }
  if (const auto& passing = evidence.experiments.passing_run) {
    for (const Strings* each : {&passing->report.loaded, &passing->report.files}) {
      paths.insert(each->begin(), each->end());
    }
  }
}

Diagnosis lost_supervisor(const Plugin& plugin) {
  return {
      .cause = "unknown",
      .summary = "archreg's supervisor died or stalled twice while inspecting " + plugin.path + ".",
      .remedy = "Find out what signals archreg-supervisor: the plugin, or something outside."};
}

}  // namespace archreg
