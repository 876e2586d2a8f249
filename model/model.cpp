// From what the user named to the reader for it.

#include "model/model.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "model/gguf_choice.hpp"
#include "model/hub_cache.hpp"
#include "model/ollama_store.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

void read_config_file(const ModelFile& file, Model& model) {
  read_config(file.read_all(largest_config), file.path(), model);
}

// Some pipelines have a config.json that only counts downloads, and names no model.
bool names_model(const std::string& config) {
  return contains_any(read_file(config).value_or(""), {"\"model_type\"", "\"architectures\""});
}

// Empty if there is none. A model saved with its adapter has both configs.
std::string config_among(const std::string& folder, const Strings& names) {
  const bool has_own_weights = std::ranges::any_of(names, [](const std::string& name) {
    return is_weights_name(name) && starts_with_any(name, {"model", "pytorch_model"});
  });
  if (has(names, "adapter_config.json") && !has_own_weights) return "adapter_config.json";
  if (has(names, "model_index.json") && names_model(folder + "/config.json")) return "config.json";
  for (const char* name :
       {"model_index.json", "config.json", "params.json", "adapter_config.json"}) {
    if (has(names, name)) return name;
  }
  return {};
}

// Engines pick these files for themselves, so a problem in one is only a flaw.
void check_stage(Stage stage, Model& model, const std::function<void()>& check) {
  try {
    check();
  } catch (const ModelProblem& problem) {
    model.flaws.push_back({stage, problem.diagnosis, /*is_fatal=*/true});
    if (!model.problem) model.problem = problem.diagnosis;
  }
}

// The hub's client links a file into a snapshot only once all of it has come.
void reject_unfinished_download(const std::string& folder) {
  if (file_name(parent_folder(folder)) != "snapshots") return;
  const std::string blobs = parent_folder(parent_folder(folder)) + "/blobs";
  for (const std::string& name : list_folder(blobs).value_or(Strings{})) {
    if (!name.ends_with(".incomplete")) continue;
    throw_incomplete(join({blobs, name}, "/"),
                     "is an unfinished download, and the snapshot has no weights",
                     "Run the download again; it goes on where it stopped.");
  }
}

void read_folder(const std::string& folder, Model& model) {
  const auto names = list_folder(folder);
  if (!names) throw UsageError("cannot read " + folder + ": " + error_text(errno));
  const bool has_weights = std::ranges::any_of(*names, is_weights_name);
  const std::string config = config_among(folder, *names);
  if (is_gguf_folder(*names)) {
    const Strings ggufs = gguf_models_among(folder, *names);
    if (ggufs.size() > 1) {
      throw UsageError(
          fmt::format("{} holds several models; give one of {}", folder, join(ggufs, ", ")));
    }
    model.path = folder + "/" + ggufs[0];
    return read_gguf(ModelFile(model.path), model);
  }
  if (config.empty() && has_weights) {
    throw_incomplete(
        folder + "/config.json", "is missing, and weights do not name an architecture",
        "Download it, or copy it from the model that these weights were trained from.");
  }
  if (config.empty()) {
    throw_invalid(folder, "holds no config.json, params.json or .gguf file",
                  "Give the folder that holds one.");
  }
  read_config_file(ModelFile(folder + "/" + config), model);
  bool lacks_weights = false;
  check_stage(Stage::weights, model,
              [&] { lacks_weights = !check_weights(folder, *names, model.format == "mistral"); });
  if (lacks_weights) {
    reject_unfinished_download(folder);
    return model.notes.push_back("The folder holds no weights.");
  }
  check_stage(Stage::tokenizer, model, [&] {
    for (const char* name : {"tokenizer.json", "tokenizer.model", "tekken.json"}) {
      if (!has(*names, name)) continue;
      const ModelFile file(folder + "/" + name);
      reject_pointer_or_page(file.read(0, 256), file.path());
    }
  });
}

void read_one_file(const std::string& path, Model& model) {
  const ModelFile file(path);
  const std::string start = file.read(0, 9);
  if (starts_with_any(start, {"GGUF", "lmgg", "fmgg", "tjgg"}) || is_gguf_name(path)) {
    return read_gguf(file, model);
  }
  if (!is_weights_name(path)) {
    model.lone_config = file.read_all(largest_config);
    read_config(*model.lone_config, path, model);
    const Strings beside = list_folder(parent_folder(path)).value_or(Strings{});
    if (std::ranges::any_of(beside, is_weights_name)) {
      model.notes.emplace_back(
          "Only this file was read. Give its folder to check the weights too.");
    }
    return;
  }
  const std::string folder = parent_folder(path);
  if (!config_among(folder, list_folder(folder).value_or(Strings{})).empty()) {
    read_folder(folder, model);
    return check_stage(Stage::weights, model, [&] { check_weights_file(file); });
  }
  check_weights_file(file);
  throw_invalid(path, "holds weights, which do not name an architecture",
                "Put the model's config.json beside it.");
}

}  // namespace

std::optional<Diagnosis> problem_of_weights_file(const std::string& path) {
  if (!is_weights_name(path)) return std::nullopt;
  const bool is_readable = access(path.c_str(), R_OK) == 0;
  return is_readable ? model_from([&](Model&) { check_weights_file(ModelFile(path)); }).problem
                     : std::nullopt;
}

Model read_model(const std::string& name, const Environment& environment) {
  if (name.empty()) throw UsageError("the model's name is empty");
  if (is_ollama_name(name)) return read_ollama_model(name, environment);
  if (!exists(name) && errno == EACCES) {
    throw UsageError("cannot read " + name + ": " + error_text(EACCES));
  }
  std::string path = exists(name) ? absolute_path(name) : find_in_hub_cache(name, environment);
  if (file_name(path).starts_with("models--") && is_folder(path + "/snapshots")) {
    path = model_in_snapshot(snapshot_of(path, "main"), "", name);
  }
  return model_from([&](Model& model) {
    model.path = path;
    is_folder(path) ? read_folder(path, model) : read_one_file(path, model);
  });
}

}  // namespace archreg
