#pragma once

#include <optional>

#include "diagnosis/diagnosis.hpp"
#include "support/environment.hpp"

namespace archreg {

struct WatchedRun {
  Strings command;
  std::string program;
  Environment environment;
  Strings adapter_folders;
  Observation observation;
};

// The first failure in a command's process tree that led to its end. A warning if the command
// itself succeeded; nothing if all went well.
std::optional<Diagnosis> diagnose_run(const WatchedRun& run);

// Whether it says any more than that the command chose to exit with an error.
bool is_worth_telling(const Diagnosis& diagnosis);

}  // namespace archreg
