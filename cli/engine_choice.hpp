#pragma once

#include "check/deployed/launch_version.hpp"
#include "cli/invocation.hpp"

namespace archreg {

struct EngineChoice {
  std::vector<NamedSource> engines;  // None if the launch cannot be judged.
  std::string doubt;                 // Why not, or why they may be of another version.
  std::string remedy;
};

// The engine to ask about a launch from a file: that of its version among those that the settings
// name, those that archreg has installed, and the one on PATH.
EngineChoice choose_engine_for(const Invocation& call, const Manifest& adapter,
                               const LaunchVersion& wanted);

// `call`, with no other engine or plugin than these.
Invocation with_engines(Invocation call, const std::vector<NamedSource>& engines);

}  // namespace archreg
