#pragma once

#include <stop_token>

#include "config/settings.hpp"
#include "inspector/process/supervisor_link.hpp"
#include "support/installation.hpp"
#include "support/secrets.hpp"

namespace archreg {

class WarmWorker;

// What one inspection has to work with. The Inspector owns all of it.
struct InspectionContext {
  const Settings& settings;
  const Installation& installation;
  const Environment& environment;  // This is the workers' environment, not archreg's own.
  const Secrets& secrets;
  SupervisorLink& supervisor;
  const SupervisorLink::ProgressHandler& on_progress;
  std::stop_token stop;
  WarmWorker* warm = nullptr;  // If this is set, it is asked before any worker is started.

  std::uint64_t memory_limit() const { return settings.memory_limit_mib << 20; }
};

}  // namespace archreg
