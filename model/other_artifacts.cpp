// Configs that are often given in the place of a model's.

#include <nlohmann/json.hpp>

#include "model/problem.hpp"
#include "model/readers.hpp"

namespace archreg {

void read_peft(const nlohmann::json& config, const std::string& path, Model& model) {
  model.format = "peft";
  const std::string type = text_member(config, "peft_type");
  std::string kind = type.empty() ? "a PEFT adapter" : "a PEFT adapter (" + type + ")";
  if (type == "LORA") kind = "a LoRA adapter";
  throw_adapter(path, kind, text_member(config, "base_model_name_or_path"));
}

void read_diffusers(const nlohmann::json& config, const std::string& path, Model& model) {
  model.format = "diffusers";
  // A custom pipeline is named as [module, class].
  const nlohmann::json& stated = config["_class_name"];
  const nlohmann::json& name = stated.is_array() ? stated.back() : stated;
  model.architectures = {checked_model_name(name.is_string() ? name : "", path, "_class_name")};
  const std::string& class_name = model.architectures[0];
  const char* kind = contains(class_name, "Pipeline") ? "is a diffusion pipeline ("
                                                      : "is a part of a diffusion pipeline (";
  throw_wrong_artifact(path, kind + class_name + "), not a language model",
                       "Load it with diffusers, or another engine for diffusion models.");
}

}  // namespace archreg
