#pragma once

#include <stop_token>

#include "config/settings.hpp"
#include "inspector/diagnosis/experiments.hpp"
#include "inspector/diagnosis/secrets.hpp"
#include "inspector/process/supervisor_link.hpp"
#include "support/installation.hpp"
#include "support/trace.hpp"

namespace archreg {

// What one inspection has to work with.
struct Workbench {
  const std::string& plugin_id;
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
    std::optional<TraceSpan> span(std::in_place, "worker", "start", plugin_id);
    const auto on_phase = [&](const std::string& phase) {
      if (phase != "start") span.emplace("worker", phase, plugin_id);
      if (on_progress) on_progress(phase);
    };
    return supervisor.run({.command = command,
                           .environment = variables.assignments(),
                           .timeout = timeout,
                           .memory_limit = memory_limit(),
                           .use_ptrace = settings.ptrace},
                          on_phase, stop);
  }
};

}  // namespace archreg
