#pragma once

#include "model/model.hpp"

namespace archreg {

// Reads what a manifest in Ollama's `store` lists. Of a list of manifests it takes the one that
// Ollama on Linux would. Throws ModelProblem, or UsageError if the model has no files.
void read_ollama_layers(const std::string& store, const std::string& manifest, Model& model);

// Whether Ollama has published it in a form of its own, which its build of llama.cpp translates.
bool is_translated_by_ollama(const std::string& architecture);

// A blob's file is named by one, too.
bool is_ollama_digest(const std::string& text);

}  // namespace archreg
