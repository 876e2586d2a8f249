#pragma once

// One reader for each format. All throw ModelProblem.

#include <nlohmann/json_fwd.hpp>
#include <set>

#include "model/model.hpp"
#include "model/model_file.hpp"

namespace archreg {

// Tells the kinds of JSON config apart by their content, and calls one of the four below.
void read_config(std::string text, const std::string& path, Model& model);
void read_huggingface(const nlohmann::json& config, const std::string& path, Model& model);
void read_mistral(const nlohmann::json& params, const std::string& path, Model& model);
void read_peft(const nlohmann::json& config, const std::string& path, Model& model);
void read_diffusers(const nlohmann::json& config, const std::string& path, Model& model);

// With its other shards: the model's `shards`, or else those that its name leads to.
void read_gguf(const ModelFile& file, Model& model);

// `take` is given each tensor's entry in the header, and its place in the file.
using SafetensorHandler = std::function<void(const std::string& name, const nlohmann::json& entry,
                                             std::uint64_t begin, std::uint64_t end)>;
void check_safetensors(const ModelFile& file, const SafetensorHandler& take = {});
// Nothing if the file does not start with a length that a header can have.
std::optional<std::uint64_t> safetensors_header_end(const ModelFile& file);

// The weights that an engine would load from this folder, which has these `names` in it.
std::set<std::string> likely_weights(const std::string& folder, const Strings& names,
                                     bool is_mistral);
// False if there are none.
bool check_weights(const std::string& folder, const Strings& names, bool is_mistral);
bool is_weights_name(std::string_view name);
void check_weights_file(const ModelFile& file);

// Empty unless the member is a string. Cut to a length that suits a message.
std::string text_member(const nlohmann::json& object, const char* key);

// Throws unless `name` can be handed to an engine.
std::string checked_model_name(std::string name, const std::string& path, const char* field);

}  // namespace archreg
