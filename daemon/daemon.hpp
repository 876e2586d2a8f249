#pragma once

#include <functional>

#include "config/settings.hpp"
#include "support/environment.hpp"
#include "support/installation.hpp"

namespace archreg {

// Serves until SIGTERM or SIGINT. `load_settings` is called at the start and on each SIGHUP.
// Throws Error.
void run_daemon(const std::function<Settings()>& load_settings, const Installation& installation,
                Environment environment);

}  // namespace archreg
