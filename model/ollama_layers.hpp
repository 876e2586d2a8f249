#pragma once

#include "model/model.hpp"

namespace archreg {

// Reads what a manifest in Ollama's `store` lists. Of a list of manifests it takes the one that
// Ollama on Linux would. Throws ModelProblem, or UsageError if the model has no files.
void read_ollama_layers(const std::string& store, const std::string& manifest, Model& model);

// Whether the model is a file in Ollama's store, of an architecture that Ollama has published in a
// form of its own. Ollama's build of llama.cpp translates those as it loads them.
bool may_need_ollamas_build(const Model& model);

}  // namespace archreg
