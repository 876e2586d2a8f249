#pragma once

#include <stop_token>

#include "config/settings.hpp"
#include "inspector/diagnosis/experiments.hpp"
#include "inspector/diagnosis/secrets.hpp"
#include "inspector/process/supervisor_link.hpp"
#include "support/installation.hpp"

namespace archreg {

// What one inspection has to work with.
struct Workbench {
  const Settings& settings;
  const Installation& installation;
  const Environment& environment;  // The workers'.
  const Secrets& secrets;
  SupervisorLink& supervisor;
  const SupervisorLink::ProgressHandler& on_progress;
  std::stop_token stop;

  std::uint64_t memory_limit() const { return settings.memory_limit_mib << 20; }

  // Nothing if the supervisor was lost.
  std::optional<Observation> observe(const Strings& command, const Environment& variables,
                                     double timeout) const {
    return supervisor.run({.command = command,
                           .environment = variables.assignments(),
                           .timeout = timeout,
                           .memory_limit = memory_limit(),
                           .use_ptrace = settings.ptrace},
                          on_progress, stop);
  }
};

}  // namespace archreg
