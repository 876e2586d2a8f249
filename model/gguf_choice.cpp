#include "model/gguf_choice.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "model/problem.hpp"
#include "model/readers.hpp"
#include "model/skeleton.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

std::string first_shard_of(const std::string& path) {
  const auto shard = ShardName::parse(path);
  return shard ? shard->sibling(1) : path;
}

Strings first_shards(const Strings& paths) {
  Strings firsts;
  for (const std::string& path : paths) {
    if (is_gguf_name(path) && !file_name(path).starts_with('.'))
      firsts.push_back(first_shard_of(path));
  }
  std::ranges::sort(firsts);
  firsts.erase(std::ranges::unique(firsts).begin(), firsts.end());
  return firsts;
}

std::string stem_of(const std::string& path) {
  const auto shard = ShardName::parse(path);
  return shard ? shard->stem.substr(0, shard->stem.size() - 1) : path.substr(0, path.rfind('.'));
}

// Lower is nearer. llama.cpp takes any path in which a dot or a dash follows the tag, so for it
// "F16" also names a BF16 file. Here a tag is a whole word, or one file would be judged for
// another.
constexpr int no_match = 4;
int distance_of(const std::string& path, const std::string& quant) {
  if (first_shard_of(path) == first_shard_of(quant)) return 0;
  const std::string name = "/" + lower_case(path);
  const std::string tag = lower_case(quant);
  if (first_shard_of(name).ends_with("/" + first_shard_of(tag))) return 1;
  const auto is_word_after = [&](char mark) {
    return contains_any(name, {mark + tag + ".", mark + tag + "-"});
  };
  if (std::ranges::none_of(std::string_view("/-._"), is_word_after)) return no_match;
  const std::string stem = stem_of(name);
  const bool is_last_word =
      stem.ends_with(tag) &&
      (stem == tag || contains("/-._", stem.substr(stem.size() - tag.size() - 1, 1)));
  return is_last_word ? 2 : 3;
}

void add_ggufs(const std::string& folder, const std::string& below, Strings& paths) {
  const Strings names = list_folder(folder + "/" + below).value_or(Strings{});
  if (!below.empty() && names.size() > most_names_in_subfolder) return;
  for (const std::string& name : names) {
    const std::string path = below + name;
    if (!is_folder(join({folder, path}, "/"))) {
      if (is_gguf_name(name) && !name.starts_with('.')) paths.push_back(path);
    } else if (belongs_in_skeleton(path + "/file")) {
      add_ggufs(folder, path + "/", paths);
    }
  }
}

// Only a file that is too broken to tell is judged by its name.
bool holds_gguf_model(const std::string& path) {
  const bool is_readable = access(path.c_str(), R_OK) == 0;
  const Model model = model_from([&](Model& each) {
    if (is_readable) read_gguf(ModelFile(path), each);
  });
  if (model.problem && model.problem->cause == Cause::wrong_artifact) return false;
  return (!model.architectures.empty() && model.architectures[0] != "clip") ||
         !contains_any(lower_case(file_name(path)), {"mmproj", "imatrix"});
}

}  // namespace

bool is_gguf_name(const std::string& name) { return lower_case(name).ends_with(".gguf"); }

bool is_gguf_folder(const Strings& names) {
  const auto is_config = [](const std::string& name) {
    return has({"config.json", "params.json", "model_index.json", "adapter_config.json"}, name);
  };
  const auto is_own_weights = [](const std::string& name) {
    return is_weights_name(name) && !contains(name, "/");
  };
  return !first_shards(names).empty() &&
         (std::ranges::none_of(names, is_config) || std::ranges::none_of(names, is_own_weights));
}

Strings ggufs_of_quant(const Strings& paths, const std::string& quant) {
  Strings chosen;
  int nearest = no_match - 1;
  for (const std::string& path : paths) {
    int distance = is_gguf_name(path) ? distance_of(path, quant) : no_match;
    // A projector ends in a QUANT too, and must not hide a model that has it mid-name.
    if (distance == 2 && contains(lower_case(file_name(path)), "mmproj")) distance = 3;
    if (distance < nearest) chosen.clear();
    nearest = std::min(nearest, distance);
    if (distance == nearest) chosen.push_back(path);
  }
  return chosen;
}

std::string quant_of(const std::string& path, const Strings& paths) {
  const std::string stem = stem_of(file_name(path));
  for (std::size_t start = stem.size(); start-- > 0;) {
    if (start > 0 && !contains("-.", stem.substr(start - 1, 1))) continue;
    std::string quant = stem.substr(start);
    if (first_shards(ggufs_of_quant(paths, quant)) == Strings{first_shard_of(path)}) return quant;
  }
  return path;
}

Strings ggufs_below(const std::string& folder) {
  Strings paths;
  add_ggufs(folder, "", paths);
  return paths;
}

Strings gguf_models_among(const std::string& folder, const Strings& paths) {
  Strings all = first_shards(paths);
  if (all.size() <= 1) return all;
  Strings models;
  std::ranges::copy_if(all, std::back_inserter(models), [&](const std::string& path) {
    return holds_gguf_model(folder + "/" + path);
  });
  return models.empty() ? Strings{all.front()} : models;
}

std::string why_no_choice(const std::string& name, const std::string& quant, const Strings& paths) {
  constexpr std::size_t most_named = 50;
  Strings quants = first_shards(paths);
  if (quants.empty()) return fmt::format("{} holds no GGUF, so leave out ':{}'", name, quant);
  quants.resize(std::min(quants.size(), most_named));
  for (std::string& each : quants) each = quant_of(each, paths);
  const char* fault = ggufs_of_quant(paths, quant).empty() ? "no GGUF" : "several GGUFs";
  return fmt::format("{} holds {}{}; after a colon give one of {}", name,
                     quant.empty() ? "several models" : fault, quant.empty() ? "" : " of " + quant,
                     join(quants, ", "));
}

std::string choose_gguf(const std::string& folder, const std::string& quant,
                        const std::string& name) {
  const Strings all = ggufs_below(folder);
  const Strings models =
      gguf_models_among(folder, quant.empty() ? all : ggufs_of_quant(all, quant));
  if (models.size() != 1) throw UsageError(why_no_choice(name, quant, all));
  return folder + "/" + models[0];
}

}  // namespace archreg
