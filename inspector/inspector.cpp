#include "inspector/inspector.hpp"

#include "inspector/inspection_builder.hpp"
#include "inspector/runner/warm_worker.hpp"
#include "support/trace.hpp"

namespace archreg {

Inspector::Inspector(Settings settings, Installation installation, Environment environment)
    : settings_(std::move(settings)),
      installation_(std::move(installation)),
      environment_(std::move(environment)),
      secrets_(environment_) {
  for (const auto& [name, value] : settings_.env) environment_.set(name, value);
  secrets_.learn(environment_);
}

Inspection Inspector::inspect(const Plugin& plugin, const Requests& requests,
                              const ProgressHandler& on_progress, const std::stop_token& stop,
                              WarmWorker* warm) {
  std::unique_ptr<SupervisorLink> supervisor;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    supervisor = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!supervisor)
    supervisor = std::make_unique<SupervisorLink>(installation_.program("supervisor"));

  const TraceSpan span("inspection", "inspect", plugin.id);
  Inspection inspection = build_inspection(
      plugin, requests,
      {settings_, installation_, environment_, secrets_, *supervisor, on_progress, stop, warm});

  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(supervisor));
  return inspection;
}

std::unique_ptr<WarmWorker> Inspector::warm_up(const Plugin& plugin, const Rehearse& setup) const {
  SupervisorLink unused(installation_.program("supervisor"));
  return std::make_unique<WarmWorker>(
      plugin, setup,
      InspectionContext{settings_, installation_, environment_, secrets_, unused, {}});
}

std::string Inspector::why_untraced() const {
  const Job job{.command = {installation_.program("worker")},
                .timeout = settings_.timeout,
                .memory_limit = settings_.memory_limit_mib << 20,
                .use_ptrace = settings_.ptrace};
  const auto observation = SupervisorLink(installation_.program("supervisor")).run(job, {}, {});
  return observation ? observation->why_untraced : "the supervisor did not answer";
}

void Inspector::end_idle_supervisors() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

}  // namespace archreg
