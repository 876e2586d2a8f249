// Whether the weights in a model's folder are all there.

#include <array>
#include <exception>
#include <nlohmann/json.hpp>
#include <set>

#include "model/problem.hpp"
#include "model/python_json.hpp"
#include "model/readers.hpp"
#include "model/torch_file.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_index = 128 << 20;
constexpr unsigned most_header_readers = 4;

// Repositories often hold the same weights in several forms, and people download one. Engines take
// the first of these that is there.
struct Form {
  std::string_view stem;
  std::string_view extension;

  std::string index() const { return std::string(stem).append(extension).append(".index.json"); }
  bool holds(std::string_view name) const {
    return name.starts_with(stem) && name.ends_with(extension);
  }
};
constexpr Form mistral_form{"consolidated", ".safetensors"};
constexpr std::array forms{Form{"model", ".safetensors"}, mistral_form,
                           Form{"pytorch_model", ".bin"}, Form{"", ".safetensors"},
                           Form{"consolidated", ".pth"}};

std::set<std::string> shards_in_index(const std::string& path) {
  std::set<std::string> shards;
  const auto take = [&](const nlohmann::json& shard) {
    if (shard.is_string() && shards.contains(shard.get_ref<const std::string&>())) return;
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_valid_name(name) || name.starts_with('/') || has(split(name, "/"), "..")) {
      throw_invalid(path, "names a shard that is no file in the model's folder", download_again,
                    {{"field", "weight_map"}});
    }
    shards.insert(name);
  };
  if (!for_each_value_in(ModelFile(path).read_all(largest_index), path, "weight_map", take))
    throw_invalid(path, "has no \"weight_map\"", download_again, {{"field", "weight_map"}});
  return shards;
}

// With no index, the names tell how many there are. A few models count from 0.
std::set<std::string> with_named_siblings(const Strings& present) {
  std::set<std::string> shards(present.begin(), present.end());
  const auto name = ShardName::parse(present.front());
  if (name && shards.size() < name->count) {
    for (unsigned number = 1; number <= name->count; ++number) shards.insert(name->sibling(number));
  }
  return shards;
}

void check_shard_files(const std::string& folder, const std::set<std::string>& shards) {
  Strings missing;
  for (const std::string& name : shards) {
    if (!exists(folder + "/" + name)) missing.push_back(folder + "/" + name);
  }
  if (!missing.empty()) throw_missing_shards(missing, shards.size());
  // The problem that is named is the first by name, and not the first to be found.
  const Strings names(shards.begin(), shards.end());
  std::vector<std::exception_ptr> problems(names.size());
  for_each_in_parallel(names.size(), most_header_readers, [&](std::size_t index) {
    try {
      check_weights_file(ModelFile(folder + "/" + names[index]));
    } catch (...) {
      problems[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& problem : problems) {
    if (problem) std::rethrow_exception(problem);
  }
}

}  // namespace

bool is_weights_name(std::string_view name) {
  return std::ranges::any_of(std::array{".safetensors", ".bin", ".pt", ".pth"},
                             [&](const char* extension) { return name.ends_with(extension); });
}

void check_weights_file(const ModelFile& file) {
  if (file.path().ends_with(".safetensors")) return check_safetensors(file);
  FilePieces pieces;
  outline_torch_file(file, pieces);
}

std::set<std::string> likely_weights(const std::string& folder, const Strings& names,
                                     bool is_mistral) {
  std::vector<Form> order(forms.begin(), forms.end());
  if (is_mistral) order.insert(order.begin(), mistral_form);
  for (const Form& form : order) {
    Strings present;
    std::ranges::copy_if(names, std::back_inserter(present), [&](const std::string& name) {
      return form.holds(name) && !starts_with_any(name, {".", "adapter_"});
    });
    if (present.empty()) continue;
    // transformers prefers a whole file to an index, which merging and quantizing tools leave
    // stale.
    const std::string whole = std::string(form.stem).append(form.extension);
    const std::string index = form.stem.empty() ? forms[0].index() : form.index();
    if (has(present, whole)) return {whole};
    return has(names, index) ? shards_in_index(folder + "/" + index) : with_named_siblings(present);
  }
  for (const Form& form : order) {
    if (has(names, form.index())) return shards_in_index(folder + "/" + form.index());
  }
  return {};
}

bool check_weights(const std::string& folder, const Strings& names, bool is_mistral) {
  const std::set<std::string> shards = likely_weights(folder, names, is_mistral);
  check_shard_files(folder, shards);
  return !shards.empty();
}

}  // namespace archreg
