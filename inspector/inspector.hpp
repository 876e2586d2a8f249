#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "inspector/inspection.hpp"
#include "inspector/workbench.hpp"

namespace archreg {

// Plugin in, Inspection out. Thread-safe: each concurrent call has a supervisor of its own.
class Inspector {
 public:
  using ProgressHandler = SupervisorLink::ProgressHandler;

  // `environment` is the user's; the settings' own variables are added to it.
  Inspector(Settings settings, Installation installation, Environment environment);

  // Of a Python engine it inspects `names`, or all that are listed if there are none; of any other
  // plugin, everything. Throws Error for archreg's own trouble only, and when `stop` is requested.
  Inspection inspect(const Plugin& plugin, const Strings& names,
                     const ProgressHandler& on_progress = {}, const std::stop_token& stop = {});

  // Starts a worker with no plugin to find out whether stacks can be taken. Empty if they can.
  std::string why_untraced() const;

  // Ends the supervisors that are being kept for further inspections.
  void rest();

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
