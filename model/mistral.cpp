#include <nlohmann/json.hpp>

#include "model/problem.hpp"
#include "model/readers.hpp"

namespace archreg {
namespace {

// The format names no class. vLLM chooses one by the sections that are there.
std::string class_implied_by(const nlohmann::json& params) {
  const auto has_part = [&](const char* pointer) {
    const nlohmann::json::json_pointer place(pointer);
    return params.contains(place) && !params[place].empty() && params[place] != 0;
  };
  if (has_part("/multimodal/whisper_model_args/encoder_args")) {
    const nlohmann::json::json_pointer causal("/multimodal/whisper_model_args/encoder_args/causal");
    return params.contains(causal) && params[causal] == true ? "VoxtralRealtimeGeneration"
                                                             : "VoxtralForConditionalGeneration";
  }
  if (has_part("/vision_encoder") || has_part("/multimodal/vision_encoder_args")) {
    return "PixtralForConditionalGeneration";
  }
  if (text_member(params, "model_type") == "mamba") return "Mamba2ForCausalLM";
  if (has_part("/moe/num_shared_experts")) return "MistralLarge3ForCausalLM";
  return has_part("/moe") ? "MixtralForCausalLM" : "MistralForCausalLM";
}

}  // namespace

void read_mistral(const nlohmann::json& params, const std::string& path, Model& model) {
  // Meta's file has the same name, and derives the width that Mistral's states.
  if (params.contains("multiple_of") && !params.contains("hidden_dim")) {
    throw_wrong_artifact(path, "describes a checkpoint in the form of Meta's reference code",
                         "Use the model's Hugging Face form, which has a config.json, or a GGUF.");
  }
  model.format = "mistral";
  if (const std::string type = text_member(params, "model_type"); !type.empty()) {
    model.model_type = checked_model_name(type, path, "model_type");
  }
  model.implied_architecture = class_implied_by(params);
  model.notes.push_back("Mistral's format names no architecture; its sections imply " +
                        model.implied_architecture + ".");
}

}  // namespace archreg
