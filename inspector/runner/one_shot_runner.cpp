#include "inspector/runner/runner.hpp"
#include "support/trace.hpp"

namespace archreg {

Job job_for(const Plugin& plugin, const Requests& requests, WorkerMode mode,
            const InspectionContext& context, Environment environment) {
  const auto rehearsal = std::ranges::find_if(requests, is_rehearsal);
  if (rehearsal != requests.end()) {
    for (const auto& [name, value] : std::get<Rehearse>(*rehearsal).variables) {
      if (value) {
        environment.set(name, *value);
      } else {
        environment.unset(name);
      }
    }
  }
  return {
      .command = plugin.runtime().command(plugin, requests, mode, context),
      .environment = environment.assignments(),
      .timeout = context.settings.timeout,
      .memory_limit = context.memory_limit(),
      .use_ptrace = context.settings.ptrace,
      .writable_folder = rehearsal != requests.end() ? std::get<Rehearse>(*rehearsal).scratch : "",
      .named_files =
          rehearsal != requests.end() ? std::get<Rehearse>(*rehearsal).named_files : Strings{}};
}

std::shared_ptr<const WorkerRun> Runner::run_worker(const Requests& requests, WorkerMode mode,
                                                    const Environment& environment,
                                                    double timeout) const {
  std::optional<TraceSpan> span(std::in_place, "worker", "start", plugin_.id);
  const auto on_phase = [&](const std::string& phase) {
    if (phase != "start") span.emplace("worker", phase, plugin_.id);
    if (context_.on_progress) context_.on_progress(phase);
  };
  Job job = job_for(plugin_, requests, mode, context_, environment);
  job.timeout = timeout;
  auto observation = context_.supervisor.run(job, on_phase, context_.stop);
  return observation ? std::make_shared<const WorkerRun>(std::move(*observation)) : nullptr;
}

// A supervisor that someone killed says nothing about the plugin, so it gets a second try.
std::shared_ptr<const WorkerRun> Runner::run_worker(const Requests& requests,
                                                    WorkerMode mode) const {
  const double timeout = context_.settings.timeout;
  auto run = run_worker(requests, mode, context_.environment, timeout);
  return run ? run : run_worker(requests, mode, context_.environment, timeout);
}

std::optional<Replies> OneShotRunner::ask(const Requests& requests) const {
  const auto run = run_worker(requests, WorkerMode::direct);
  if (!run) return std::nullopt;
  Replies replies{Exchange(run, List{})};
  if (!std::holds_alternative<Listed>(replies.listing.reply)) return replies;
  for (const Request& request : requests) replies.others.emplace_back(run, request);
  for (const auto& [request, reply] : run->transcript.replies) {
    if (!has(requests, request)) replies.others.emplace_back(run, request);
  }
  return replies;
}

std::shared_ptr<const WorkerRun> OneShotRunner::rerun(const Requests& requests,
                                                      const Environment& environment,
                                                      double seconds) const {
  const double timeout = std::min(seconds, context_.settings.timeout);
  auto run = run_worker(requests, WorkerMode::direct, environment, timeout);
  if (!run || run->observation.exec_error != 0) return nullptr;
  const bool was_cut_short =
      run->observation.worker.limit == Limit::deadline && timeout < context_.settings.timeout;
  return was_cut_short ? nullptr : run;
}

}  // namespace archreg
