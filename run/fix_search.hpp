#pragma once

#include "run/fix_request.hpp"

namespace archreg {

struct FixSettings {
  double seconds = 0;     // For all of it; 0 for no search.
  Strings check_options;  // The settings that `run` was given, as flags of `check`.
};

// Has `archreg check` rehearse the launch and search for its fix. It gives the launch's `diagnosis`
// a `search` and, if the rehearsal has met the same fault, what was found.
void ask_check_for_fix(const FixRequest& request, const FixSettings& settings, Json& diagnosis);

}  // namespace archreg
