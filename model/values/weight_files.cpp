#include "model/values/weight_files.hpp"

#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

Strings with_other_shards(const std::string& path) {
  const auto shard = ShardName::parse(path);
  if (!shard || shard->number != 1) return {path};
  Strings paths;
  for (unsigned number = 1; number <= shard->count; ++number)
    paths.push_back(shard->sibling(number));
  return paths;
}

// A folder whose index is broken has none. Reading the model reports that.
Strings weight_files_in(const std::string& folder, bool is_mistral) {
  const Strings names = list_folder(folder).value_or(Strings{});
  Strings paths;
  model_from([&](Model&) {
    for (const std::string& name : likely_weights(folder, names, is_mistral))
      paths.push_back(folder + "/" + name);
  });
  return paths;
}

// An embedding model lists the subfolders that hold its last layers.
Strings weight_files_below(const std::string& folder, bool is_mistral) {
  Strings paths = weight_files_in(folder, is_mistral);
  const std::string modules = read_file(folder + "/modules.json").value_or("");
  for (const std::string& name : list_folder(folder).value_or(Strings{})) {
    if (contains(modules, '"' + name + '"') && is_folder(folder + "/" + name))
      std::ranges::move(weight_files_in(folder + "/" + name, false), std::back_inserter(paths));
  }
  return paths;
}

}  // namespace

Strings weight_files_of(const Model& model) {
  if (model.launch) {
    Strings paths = model.shards;
    for (const std::string& path : model.launch->adapters) add_once(paths, path);
    for (const std::string& path : model.launch->draft) add_once(paths, path);
    if (!model.launch->projector.empty()) add_once(paths, model.launch->projector);
    return paths;
  }
  if (model.format == "gguf") return with_other_shards(model.path);
  return weight_files_below(is_folder(model.path) ? model.path : parent_folder(model.path),
                            model.format == "mistral");
}

Strings weight_files_at(const std::string& path) {
  if (!is_folder(path)) return with_other_shards(path);
  for (const char* name : {"/adapter_model.safetensors", "/adapter_model.bin"}) {
    if (exists(path + name)) return {path + name};
  }
  return weight_files_below(path, !exists(path + "/config.json"));
}

bool is_gguf_file(const std::string& path) {
  std::string start;
  const Descriptor file = is_regular_file(path) ? open_for_reading(path) : Descriptor();
  return file && read_some(file.get(), start) && start.starts_with("GGUF");
}

bool holds_weights(const std::string& path) {
  return is_weights_name(path) ? is_regular_file(path) : is_gguf_file(path);
}

}  // namespace archreg
