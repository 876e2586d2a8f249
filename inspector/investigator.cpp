#include "inspector/investigator.hpp"

#include <chrono>
#include <csignal>

#include "diagnosis/diagnose.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {
namespace {

// The first library that came from a guilty folder, and that the passing run took from elsewhere.
std::optional<Shadowing> find_shadowing(const LinkGraph& graph, const Experiments& experiments) {
  for (const LinkGraph::Lookup& lookup : graph.lookups()) {
    if (lookup.found == nullptr || !experiments.passing) continue;
    const std::string& used = lookup.found->file.path;
    const bool is_guilty = std::ranges::any_of(experiments.guilty, [&](const Suspect& suspect) {
      return same_file(suspect.entry.empty() ? "." : suspect.entry, lookup.searched.back());
    });
    for (const std::string& path : experiments.passing->run->transcript.footprint.loaded) {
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

Investigator::Investigator(const Plugin& plugin, const WorkerPlan& plan,
                           const InspectionContext& context)
    : plugin_(plugin),
      plan_(plan),
      context_(context),
      runner_(plugin, context),
      graph_(plan.program, context.environment),
      seconds_left_(context.settings.experiment_seconds(plugin.runtime().most_experiment_seconds)),
      paths_(plan.inputs.begin(), plan.inputs.end()) {
  paths_.insert(plugin.path);
  if (!plugin.is_engine()) return;
  paths_.insert(plugin.manifest->file);
  variables_.insert(plugin.manifest->variables.begin(), plugin.manifest->variables.end());
}

void Investigator::note_inputs(const WorkerRun& run) {
  const Footprint& footprint = run.transcript.footprint;
  if (run.transcript.phases.last != Phase::start) {
    for (const std::string& library : plan_.libraries) graph_.open(library);
  }
  for (const DlopenCall& call : footprint.dlopen_calls) graph_.open(call.name, call.caller);
  for (const std::string& path : footprint.loaded) {
    if (contains(path, "/")) graph_.open(path);
  }
  loaded_.insert(footprint.loaded.begin(), footprint.loaded.end());
  paths_.insert(footprint.files.begin(), footprint.files.end());
  variables_.insert(footprint.variables.begin(), footprint.variables.end());
}

// The skeleton is not among these: its content is in the request's key.
void Investigator::note_inputs(const Rehearse& request) {
  paths_.insert(request.named_files.begin(), request.named_files.end());
}

Dependencies Investigator::dependencies() const {
  Dependencies all{.must_exist = {loaded_.begin(), loaded_.end()},
                   .variables = {variables_.begin(), variables_.end()}};
  std::ranges::set_union(paths_, graph_.consulted(), std::back_inserter(all.paths));
  // Nothing in a scratch folder outlasts the rehearsals.
  for (Strings* paths : {&all.paths, &all.must_exist}) std::erase_if(*paths, is_in_scratch_folder);
  return all;
}

// A package that is missing is no refusal, whatever the engine goes on to make of it.
void Investigator::consult_error_table(Evidence& evidence) {
  const bool lacks_package = evidence.exception().type == "ModuleNotFoundError" &&
                             !evidence.exception().is_installed &&
                             !evidence.exception().package.empty();
  if (!plugin_.is_engine() || plugin_.manifest->errors.empty() || lacks_package ||
      evidence.ending.limit != Limit::none) {
    return;
  }
  const Strings& files = plugin_.manifest->errors;
  paths_.insert(files.begin(), files.end());
  if (!errors_) errors_.emplace(files);
  Strings messages = evidence.exception().chain;
  // What a process printed before it was struck down says nothing of why it was.
  const bool gave_up = evidence.ending.signal == SIGABRT || evidence.ending.exit_code;
  if (messages.empty() && evidence.has_verdict()) messages.push_back(message_in(evidence.reply));
  if (messages.empty() && gave_up) messages.push_back(evidence.standard_error);
  for (std::string& message : messages) message = context_.secrets.masked(std::move(message));
  // A stage's own rows blame the files that it reads, which have no part in an import.
  const bool is_from_import =
      std::ranges::any_of(evidence.exception().frames, [](const std::string& frame) {
        return frame.ends_with(" in <module>") && !is_in_scratch_folder(frame);
      });
  evidence.known_error =
      errors_->find(messages, is_from_import ? std::nullopt : evidence.rehearsal.current_stage());
}

Evidence Investigator::evidence_of(const Exchange& exchange) {
  const Observation& observation = exchange.run->observation;
  Evidence evidence{.subject = plugin_.path,
                    .engine = plugin_.kind,
                    .engine_version = exchange.run->transcript.version,
                    .activities = plan_.activities,
                    .ending = exchange.ending(),
                    .reply = exchange.reply,
                    .phases = exchange.phases(),
                    .footprint = exchange.run->transcript.footprint,
                    .standard_error = observation.standard_error,
                    .standard_output = observation.standard_output,
                    .why_untraced = observation.why_untraced,
                    .timeout = context_.settings.timeout,
                    .memory_limit = context_.memory_limit()};
  take_python_stack(evidence);
  if (is_rehearsal(exchange.request)) {
    evidence.rehearsal = exchange.run->transcript.rehearsal;
    consult_error_table(evidence);
  }
  if (!evidence.exception().extension.empty()) {
    graph_.open(evidence.exception().extension);
  } else if (evidence.failure<PythonException>() != nullptr) {
    for (const std::string& name : libraries_named(evidence.last_words())) graph_.open(name);
  }
  // The surroundings have nothing to say about an engine's own refusals.
  const bool is_refusal = evidence.known_error && libraries_named(evidence.last_words()).empty() &&
                          evidence.exception().extension.empty();
  if (!is_refusal) add_surroundings(evidence, graph_, context_.environment);
  return evidence;
}

Diagnosis Investigator::first_impression(const Exchange& failure) {
  return diagnose(evidence_of(failure), context_.secrets);
}

Diagnosis Investigator::explain_reply(Reply reply, Phase phase) {
  const auto run = std::make_shared<WorkerRun>(Observation{.worker = {.exit_code = 0}});
  run->transcript.phases = {Phase::exit, phase};
  run->transcript.replies[List{}] = std::move(reply);
  return first_impression({run, List{}});
}

// Where each experiment imports a whole engine, none is spent on what the evidence already settles.
// Nor is the user kept waiting for a minute to prove a mere warning that the stack explains.
bool Investigator::is_worth_experiments(const Exchange& failure, const Evidence& evidence) const {
  if (seconds_left_ <= 0 || evidence.failure<ForeignAbi>() != nullptr) return false;
  if (!plugin_.runtime().describes_on_request) return true;
  constexpr double slow_import = 8;
  const Cause cause = diagnose(evidence, context_.secrets).cause;
  if (cause == Cause::preload && failure.health() == Exchange::Health::bad_exit &&
      failure.run->observation.longest_wait > slow_import) {
    return false;
  }
  // A module that hides another can make anything look missing.
  return row_of(cause).experimenting == Experimenting::can_help ||
         !evidence.footprint.shadows.empty();
}

Investigator::Finding Investigator::investigate(const Exchange& failure, const Requests& requests) {
  Evidence evidence = evidence_of(failure);
  if (is_worth_experiments(failure, evidence)) experiment_on(failure, requests, evidence);

  // The diagnosis also rests on hidden copies of libraries, and on what experiments loaded.
  for (const LinkGraph::Lookup& lookup : graph_.lookups()) {
    paths_.insert(lookup.later_candidates.begin(), lookup.later_candidates.end());
  }
  Finding finding{diagnose(evidence, context_.secrets)};
  if (const auto& passing = evidence.experiments.passing) {
    finding.run_if_fixed = passing->run;
    const Footprint& footprint = passing->run->transcript.footprint;
    paths_.insert(footprint.loaded.begin(), footprint.loaded.end());
    paths_.insert(footprint.files.begin(), footprint.files.end());
  }
  return finding;
}

void Investigator::experiment_on(const Exchange& failure, const Requests& requests,
                                 Evidence& evidence) {
  auto lap = std::chrono::steady_clock::now();
  const auto charge_time = [&] {
    const auto now = std::chrono::steady_clock::now();
    seconds_left_ -= std::chrono::duration<double>(now - std::exchange(lap, now)).count();
  };
  const auto rerun = [&](const Environment& environment, double seconds) {
    const auto run = runner_.rerun(requests, environment, seconds);
    return run ? std::optional(Exchange(run, failure.request)) : std::nullopt;
  };
  // The loader's messages name no variable, but do hold paths, whose parts may look like one.
  const std::string message =
      evidence.failure<LoadError>() == nullptr ? message_in(failure.reply) : "";
  const std::string output =
      join({evidence.standard_error, evidence.standard_output, message}, "\n");
  const Environment& environment = context_.environment;
  evidence.experiments = experiment(
      failure, environment, suspects_in(environment, output, plugin_.runtime().reads_python_path),
      rerun, seconds_left_);
  evidence.shadowing = find_shadowing(graph_, evidence.experiments);
  evidence.debugger_hook = find_debugger_hook(evidence.experiments);
  charge_time();

  const bool has_libcrypto = std::ranges::any_of(graph_.objects(), [](const auto& object) {
    return object.file.soname.starts_with("libcrypto");
  });
  if (has_libcrypto && plugin_.runtime().can_probe_digests && evidence.experiments.guilty.empty() &&
      seconds_left_ > 0) {
    watch_digests(failure, requests, evidence);
    charge_time();
  }
}

// Runs the worker again with a probe that sees which digests OpenSSL refuses, and to whom.
void Investigator::watch_digests(const Exchange& failure, const Requests& requests,
                                 Evidence& evidence) const {
  if (evidence.failure<LoadError>() != nullptr || evidence.ending.limit != Limit::none) return;
  Environment environment = context_.environment;
  Strings preloads = preload_entries(environment);
  preloads.push_back(context_.installation.private_file("libdigest_probe.so"));
  environment.set("LD_PRELOAD", join(preloads, ":"));
  const auto watched = runner_.rerun(requests, environment, seconds_left_);
  if (watched && Exchange(watched, failure.request).fails_like(failure)) {
    evidence.footprint.digest_calls = watched->transcript.footprint.digest_calls;
  }
}

}  // namespace archreg
