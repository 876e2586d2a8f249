#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// The folder or GGUF of "ORG/NAME[@REVISION][:QUANT]", found offline where huggingface_hub or
// llama.cpp would look. Throws UsageError if it is not there.
std::string find_in_hub_cache(const std::string& name, const Environment& environment);

// The snapshot's folder in a repository's folder of the cache, "models--ORG--NAME".
std::string snapshot_of(const std::string& repository, const std::string& revision);

// The snapshot itself, or the GGUF in it that is meant. Messages call it `name`.
std::string model_in_snapshot(const std::string& snapshot, const std::string& quant,
                              const std::string& name);

// Whether the hub would allow this as "ORG/NAME" or "NAME".
bool is_hub_name(const std::string& name);

// The path in the first of `variables` that is set, as huggingface_hub reads it, or else
// `below_home` in HF_HOME.
std::string hub_path(const Strings& variables, const std::string& below_home,
                     const Environment& environment);

}  // namespace archreg
