#include "inspector/runner/warm_worker.hpp"

#include <filesystem>

#include "inspector/runner/runner.hpp"
#include "support/files.hpp"
#include "support/trace.hpp"

namespace archreg {

WarmWorker::WarmWorker(const Plugin& plugin, Rehearse setup, const InspectionContext& context)
    : scratch_(context.environment),
      setup_(std::move(setup)),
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

// A round is one record for each request, and then an empty line.
std::string WarmWorker::input_for(const Requests& requests) const {
  std::string input;
  for (Request request : requests) {
    if (auto* rehearsal = std::get_if<Rehearse>(&request)) rehearsal->scratch = setup_.scratch;
    input += begin_record(request) + "\n";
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
