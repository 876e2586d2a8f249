#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "inspector/context.hpp"
#include "inspector/inspection.hpp"

namespace archreg {

// The Inspector turns a plugin into an inspection. It is thread-safe: each concurrent call has a
// supervisor of its own.
class Inspector {
 public:
  using ProgressHandler = SupervisorLink::ProgressHandler;

  // `environment` is the user's; the settings' own variables are added to it.
  Inspector(Settings settings, Installation installation, Environment environment);

  // Answers at least `requests` or, if there are none, describes every listed architecture. It
  // throws Error only for archreg's own trouble, and when `stop` is requested.
  Inspection inspect(const Plugin& plugin, const Requests& requests,
                     const ProgressHandler& on_progress = {}, const std::stop_token& stop = {},
                     WarmWorker* warm = nullptr);

  // Starts to load an engine for later inspections. `setup` is as for WarmWorker.
  std::unique_ptr<WarmWorker> warm_up(const Plugin& plugin, const Rehearse& setup) const;

  // Starts a worker with no plugin to find out whether stacks can be taken. Empty if they can.
  std::string why_untraced() const;

  // Ends the supervisors that are being kept for further inspections.
  void end_idle_supervisors();

  const Environment& worker_environment() const { return environment_; }
  const Secrets& secrets() const { return secrets_; }

 private:
  Settings settings_;
  Installation installation_;
  Environment environment_;
  Secrets secrets_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<SupervisorLink>> idle_;
};

}  // namespace archreg
