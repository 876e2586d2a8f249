#include "inspector/runner/warm_worker.hpp"

#include <filesystem>

#include "inspector/runner/runner.hpp"
#include "support/files.hpp"
#include "support/trace.hpp"

namespace archreg {

WarmWorker::WarmWorker(const Plugin& plugin, Rehearse setup, const InspectionContext& context)
    : scratch_(context.environment),
      setup_(std::move(setup)),
      users_environment_(context.environment),
      supervisor_(context.installation.program("supervisor")) {
  setup_.key = "setup";
  setup_.scratch = scratch_.path();
  Job job = job_for(plugin, {setup_}, WorkerMode::warm, context, context.environment);
  job.may_wait = true;
  supervisor_.start(job);
}

bool WarmWorker::is_set_up_for(const Rehearse& request) const {
  return request.has_setup_of(setup_);
}

bool WarmWorker::can_serve(const Rehearse& request) {
  if (request.trusts_remote_code != setup_.trusts_remote_code || !has_loaded() || has_ended())
    return false;
  const Rehearse bare{
      .key = setup_.key, .hardware = request.hardware, .variables = request.variables};
  const auto [known, is_new] = servable_.try_emplace("enquiry\n" + input_for({bare}));
  if (!is_new) return known->second;
  const TraceSpan span("worker", "enquiry");
  has_ended_ = true;
  supervisor_.resume(known->first);
  const auto answer = supervisor_.observe({}, {});
  has_ended_ = !answer || !answer->is_waiting;
  return known->second = answer && answer->records == "can_serve\nwaiting\n";
}

// From the worker's own variables to the request's.
VariableChanges WarmWorker::changes_for(const Rehearse& request) const {
  const auto value_in = [&](const Rehearse& launch, const std::string& name) {
    const auto change = launch.variables.find(name);
    return change != launch.variables.end() ? change->second : users_environment_.find(name);
  };
  VariableChanges changes;
  for (const Rehearse* launch : {&setup_, &request}) {
    for (const auto& [name, changed] : launch->variables) {
      if (value_in(request, name) != value_in(setup_, name))
        changes[name] = value_in(request, name);
    }
  }
  return changes;
}

// A round is one record for each request, and then an empty line. A rehearsal's variables follow
// it.
std::string WarmWorker::input_for(const Requests& requests) const {
  std::string input;
  for (Request request : requests) {
    auto* rehearsal = std::get_if<Rehearse>(&request);
    if (rehearsal != nullptr) rehearsal->scratch = setup_.scratch;
    input += begin_record(request) + "\n";
    if (rehearsal == nullptr) continue;
    Strings fields = variable_fields(changes_for(*rehearsal));
    fields.insert(fields.begin(), "variables");
    input += record_text(fields) + "\n";
  }
  return input + "\n";
}

void WarmWorker::remove_leftovers() const {
  for (const std::string& name : list_folder(scratch_.path()).value_or(Strings{})) {
    std::error_code ignored;
    if (!has(own_files_, name)) std::filesystem::remove_all(scratch_.path() + "/" + name, ignored);
  }
}

std::shared_ptr<const WorkerRun> WarmWorker::answer(const Requests& requests,
                                                    const InspectionContext& context) {
  // Every way out but the last leaves the worker unusable.
  if (std::exchange(has_ended_, true)) return nullptr;
  if (!loading_) {
    const TraceSpan span("worker", "load");
    loading_.emplace();
    auto seen = supervisor_.observe(context.on_progress, context.stop);
    if (!seen) return nullptr;
    if (!seen->is_waiting) return std::make_shared<const WorkerRun>(std::move(*seen));
    loading_ = std::move(seen);
    own_files_ = list_folder(scratch_.path()).value_or(Strings{});
  }
  Observation whole = *loading_;
  if (!requests.empty()) {
    const TraceSpan span("worker", "round");
    supervisor_.resume(input_for(requests));
    auto round = supervisor_.observe(context.on_progress, context.stop);
    if (!round || !round->is_waiting) return nullptr;
    remove_leftovers();
    whole.records += round->records;
    whole.descendants = std::move(round->descendants);
  }
  whole.records += "phase\texit\n";
  has_ended_ = false;
  return std::make_shared<const WorkerRun>(std::move(whole));
}

}  // namespace archreg
