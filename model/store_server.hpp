// How Ollama, the one store that starts its own models, runs its patched llama-server.
#pragma once

#include "model/model.hpp"
#include "support/environment.hpp"

namespace archreg {

inline constexpr const char* store_name = "Ollama";
inline constexpr const char* store_program = "ollama";

// The arguments that it gives on a host with that much GPU memory. None for any other model.
Strings store_arguments(const Model& model, std::uint64_t gpu_bytes,
                        const Environment& environment);

bool is_stores_build(const std::string& library);

// Whether the model is a file in the store, of an architecture that has been published there in a
// form of its own. The store's build translates those as it loads them.
bool may_need_stores_build(const Model& model);

// Whether that translation might have prevented another build's refusal.
bool may_be_about_stores_form(const Model& model, const Diagnosis& refusal);

// Whether another build refused an option that the store chose, and not a value of the user's.
bool is_about_stores_option(const Diagnosis& refusal);

}  // namespace archreg
