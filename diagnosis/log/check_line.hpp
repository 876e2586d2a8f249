#pragma once

#include "config/manifest.hpp"
#include "support/secrets.hpp"

namespace archreg {

// The part of a command line that starts an engine, without wrappers such as `env` or `timeout`.
struct EngineLaunch {
  const Manifest* engine = nullptr;  // Null if `words` start none.
  Strings words;
  bool is_whole = true;  // False if the arguments are not known.
};

EngineLaunch launch_in_command(const Strings& command, const Manifests& adapters);

// From a line that a shell echoed or, failing that, from what `engine` or any other says of its
// model as it starts.
EngineLaunch launch_in_log(const std::string& opening, const Manifest* engine,
                           const Manifests& adapters);

// The `archreg check` that rehearses it, masked and ready for a shell.
std::string check_line(const EngineLaunch& launch, Secrets secrets);

}  // namespace archreg
