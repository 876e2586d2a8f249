#pragma once

#include "model/model.hpp"
#include "support/environment.hpp"

namespace archreg {

inline bool is_ollama_name(const std::string& name) { return name.starts_with("ollama://"); }

// Reads the layers of "ollama://[[HOST/]NAMESPACE/]NAME[:TAG]" from Ollama's store, offline. Throws
// UsageError if it has not been pulled.
Model read_ollama_model(const std::string& name, const Environment& environment);

}  // namespace archreg
