#pragma once

#include "diagnosis/log/launch_outcome.hpp"
#include "diagnosis/log/logged_gpu.hpp"

namespace archreg {

// The part of a command line that starts an engine, without wrappers such as `env` or `timeout`.
struct EngineLaunch {
  const Manifest* engine = nullptr;  // Null if `words` start none.
  Strings words;
  std::string model;     // Empty if it is not known.
  Strings variables;     // NAME=VALUE
  bool is_whole = true;  // False if the arguments are not known.
  std::string release;   // NAME@VERSION, if a log shows the version.
  GpuOptions gpu;
};

EngineLaunch launch_in_command(const Strings& command, const Manifests& adapters);

// Whether a process with this command line is itself a launch of an engine, and no wrapper of one.
bool is_engines_command(const Strings& command, const Manifests& adapters);

// From a line that a shell echoed or, failing that, from what the engine says as it starts.
// `engine` may be null.
EngineLaunch launch_in_log(const LogStory& story, const Manifest* engine);

// The `archreg check` that rehearses it, masked and ready for a shell.
std::string check_line(const EngineLaunch& launch, Secrets secrets);

// The same for the `archreg fit` that plans a launch of its model.
std::string fit_line(const EngineLaunch& launch, Secrets secrets);

}  // namespace archreg
