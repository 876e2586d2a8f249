#pragma once

#include "run/run_diagnosis.hpp"

namespace archreg {

// A failed launch, as `archreg check` is to be asked about it.
struct FixRequest {
  Strings launch;
  Environment environment;
  std::string folder;  // The engine's, if that is not the one that archreg was started in.
  bool trusts_model_code = false;
};

// Nothing unless other arguments or variables may cure the failure, the engine's own command line
// is known, and its model is on this host. It enters the folder that the engine ran in.
std::optional<FixRequest> prepare_fix_request(const WatchedRun& run, const RunResult& result,
                                              LaunchWatch& watch);

}  // namespace archreg
