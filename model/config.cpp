#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model/problem.hpp"
#include "model/python_json.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"

namespace archreg {

std::string text_member(const nlohmann::json& object, const char* key) {
  const auto found = object.find(key);
  const bool is_text = found != object.end() && found->is_string();
  return is_text ? found->get_ref<const std::string&>().substr(0, 4 * longest_name) : "";
}

std::string checked_model_name(std::string name, const std::string& path, const char* field) {
  if (is_valid_name(name)) return name;
  throw_invalid(path,
                fmt::format("has a name in \"{}\" that is empty, holds control characters or is "
                            "over the limit of {} bytes",
                            field, longest_name),
                "Fix that field, or download the file again.", {{"field", field}});
}

void read_config(std::string text, const std::string& path, Model& model) {
  if (text.starts_with("\xEF\xBB\xBF")) {
    model.flaws.push_back(
        {.diagnosis = {
             .cause = Cause::invalid_config,
             .culprit = path,
             .summary =
                 path + " starts with a byte-order mark, which the engine's JSON reader refuses.",
             .remedy = "Save it as UTF-8 without the mark."}});
  }
  const nlohmann::json config = parse_python_json(std::move(text), path);
  const auto states = [&](const char* key) {
    const auto found = config.find(key);
    return found != config.end() && !found->empty();
  };
  if (states("peft_type")) return read_peft(config, path, model);
  if (!states("architectures")) {
    if (states("_class_name")) return read_diffusers(config, path, model);
    // DistilBERT has these two keys as well, but under a model type of its own.
    const bool has_other_type =
        !has({"", "mamba", "transformer"}, text_member(config, "model_type"));
    if (states("dim") && states("n_layers") &&
        (!has_other_type || file_name(path) == "params.json")) {
      return read_mistral(config, path, model);
    }
    if (!states("model_type") && config.contains("base_model_name_or_path")) {
      return read_peft(config, path, model);
    }
  }
  read_huggingface(config, path, model);
}

Model read_model_config(std::string text, const std::string& label) {
  return model_from([&](Model& model) {
    if (text.size() > largest_config) {
      throw_over_limit(label, "a size in bytes", text.size(), largest_config);
    }
    model.lone_config = text;
    read_config(std::move(text), label, model);
  });
}

}  // namespace archreg
