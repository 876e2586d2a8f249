#pragma once

#include <string>

#include "config/options.hpp"
#include "config/settings.hpp"
#include "support/environment.hpp"

namespace archreg {

// Flags over variables over the file; a list from one source replaces those below it.
// `config_file` is empty unless a flag named one. Throws UsageError.
Settings load_settings(const Layer& flags, const std::string& config_file,
                       const Environment& environment);

std::string home_folder(const Environment& environment);  // Empty if there is none.

}  // namespace archreg
