#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_architectures = 64;

[[noreturn]] void throw_wrong_type(const std::string& path, const char* field,
                                   std::string_view expected) {
  throw_invalid(path, fmt::format("has a field \"{}\" that is not {}", field, expected),
                "Fix that field, or download the file again.", {{"field", field}});
}

Strings architectures_of(const nlohmann::json& config, const std::string& path) {
  const auto stated = config.find("architectures");
  if (stated == config.end()) return {};
  if (stated->is_object()) throw_wrong_type(path, "architectures", "a list of names");
  if (stated->size() > most_architectures) {
    throw_over_limit(path, "a count of architectures", stated->size(), most_architectures);
  }
  // Iterating also takes null for no name, and a bare string for one, as transformers does.
  Strings names;
  for (const nlohmann::json& name : *stated) {
    if (!name.is_string()) throw_wrong_type(path, "architectures", "a list of names");
    add_once(names, checked_model_name(name, path, "architectures"));
  }
  return names;
}

// Such as "llm_config: Qwen2ForCausalLM". Those are parts of the model, and no engine loads by
// them.
Strings nested_architectures(const nlohmann::json& config) {
  Strings found;
  for (const auto& [key, part] : config.items()) {
    const auto stated = part.find("architectures");
    if (stated == part.end() || !stated->is_array() || stated->empty()) continue;
    if (stated->front().is_string() && found.size() < 8) {
      found.push_back((key + ": " + stated->front().get<std::string>()).substr(0, longest_name));
    }
  }
  return found;
}

// An entry is "module.Class", or a list of such. One with "--" is in another repository.
Strings absent_code_files(const nlohmann::json& auto_map, const std::string& folder) {
  Strings absent;
  for (const nlohmann::json& entries : auto_map) {
    for (const nlohmann::json& entry : entries) {
      const std::string name = entry.is_string() ? entry.get<std::string>() : "";
      if (!is_valid_name(name) || contains_any(name, {"--", "/"}) || !contains(name, ".")) continue;
      const std::string file = name.substr(0, name.rfind('.')) + ".py";
      if (absent.size() < 16 && !exists(join({folder, file}, "/"))) add_once(absent, file);
    }
  }
  return absent;
}

}  // namespace

void read_huggingface(const nlohmann::json& config, const std::string& path, Model& model) {
  model.format = "huggingface";
  model.architectures = architectures_of(config, path);
  if (const auto type = config.find("model_type"); type != config.end() && !type->is_null()) {
    if (!type->is_string()) throw_wrong_type(path, "model_type", "a name");
    if (*type != "") model.model_type = checked_model_name(*type, path, "model_type");
  }
  const auto auto_map = config.find("auto_map");
  model.has_remote_code = auto_map != config.end() && !auto_map->empty();
  if (model.has_remote_code) {
    model.notes.emplace_back(
        "The config names code of the model's own (auto_map). Even an engine that has the "
        "architecture may need trust_remote_code for the config or the tokenizer.");
    if (!model.lone_config) model.absent_code = absent_code_files(*auto_map, parent_folder(path));
  }
  if (!model.absent_code.empty()) {
    model.notes.push_back("The folder lacks " + join(model.absent_code, " and ") +
                          ", which auto_map names.");
  }
  if (!model.architectures.empty()) return;

  const Strings nested = nested_architectures(config);
  const std::string aside =
      nested.empty() ? "" : fmt::format(" at its top level (only {})", join(nested, ", "));
  if (model.model_type.empty()) {
    throw_invalid(path, "has neither \"architectures\" nor \"model_type\"" + aside,
                  "Give the model's folder or its config.json. If this is that file, add the "
                  "model's class as \"architectures\".",
                  {{"field", "architectures"}});
  }
  model.notes.push_back(
      fmt::format("The config has no \"architectures\"{}, so engines are asked for its model_type, "
                  "{}.",
                  aside, model.model_type));
}

}  // namespace archreg
