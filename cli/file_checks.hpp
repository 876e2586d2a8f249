#pragma once

#include "cli/invocation.hpp"
#include "cli/text/checked_model.hpp"

namespace archreg {

// The answers for every launch in the files of -f, in their order. Each has its `source`.
CheckedModels check_deployment_files(const Invocation& call);

// The same for what follows "--", if that starts a container or a shell.
std::optional<CheckedModels> check_deployment_command(const Invocation& call);

// The launch that an image would make of arguments with no program before them. Others stay as
// they are. Throws UsageError if nothing tells the engine.
Strings with_program(const Invocation& call, const Strings& words);

}  // namespace archreg
