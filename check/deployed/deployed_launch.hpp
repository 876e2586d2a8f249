#pragma once

#include <nlohmann/json.hpp>

#include "check/deployed/launch_version.hpp"
#include "check/launch.hpp"
#include "check/plan.hpp"
#include "support/json.hpp"

namespace archreg {

// A launch from a file, as it can be rehearsed here.
struct DeployedLaunch {
  std::string model;  // As the file has it.
  LaunchVersion version;
  Json facts;  // What was read: the answer's `launch`.

  std::optional<Diagnosis> obstacle;  // If this is set, the rest is empty.
  Launch launch;
  std::vector<RehearsalTerms> terms;  // One for each type of GPU that it may get.
};

// `asked` has what the command line says, which wins over the file.
DeployedLaunch prepare_launch(Survey& survey, const FoundLaunch& found,
                              const RehearsalTerms& asked);

}  // namespace archreg
