#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// The snapshot folder of "ORG/NAME[@REVISION]", found offline where huggingface_hub would look.
// Throws UsageError if it is not there.
std::string find_in_hub_cache(const std::string& name, const Environment& environment);

// The same for a repository's folder in the cache, "models--ORG--NAME".
std::string snapshot_of(const std::string& repository, const std::string& revision);

}  // namespace archreg
