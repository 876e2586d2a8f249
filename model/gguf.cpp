#include <fmt/format.h>

#include <bit>

#include "model/gguf_header.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

template <typename Map>
typename Map::mapped_type setting(const Map& values, const char* key) {
  const auto found = values.find(key);
  return found != values.end() ? found->second : typename Map::mapped_type{};
}

void check_size(const ModelFile& file, const GgufHeader& header) {
  if (file.size() < header.end) file.throw_truncated(header.end);
  const bool has_another =
      file.read(header.end, 4) == "GGUF" || file.read(header.padded_end, 4) == "GGUF";
  if (has_another && setting(header.numbers, "split.count") > 1) {
    throw_incomplete(file.path(), "is several GGUF shards joined end to end, as cat joins them",
                     "Keep the shards as separate files and give the first, or merge them with "
                     "'llama-gguf-split --merge'.");
  }
}

// llama.cpp starts at the first shard, and finds the others by its name.
Strings shards_by_name(const std::string& path, std::uint64_t count) {
  const auto name = ShardName::parse(path);
  if (!name || name->count != count || name->number != 1) {
    throw_incomplete(
        path,
        fmt::format("is the first of {} shards, but its name does not lead to the others", count),
        fmt::format("Name it NAME-00001-of-{:05}.gguf, and put the others beside it.", count));
  }
  Strings shards;
  for (unsigned number = 1; number <= count; ++number) shards.push_back(name->sibling(number));
  return shards;
}

void check_shards(const ModelFile& file, const GgufHeader& header, Model& model) {
  const std::uint64_t count = std::max<std::uint64_t>(setting(header.numbers, "split.count"), 1);
  if (!model.shards.empty() && model.shards.size() != count) {
    throw_incomplete(
        file.path(),
        fmt::format(
            "says that the model has {} file{}, but {} listed", count, count == 1 ? "" : "s",
            model.shards.size() == 1 ? "one is" : fmt::format("{} are", model.shards.size())));
  }
  if (count == 1) return;
  if (const std::uint64_t index = setting(header.numbers, "split.no"); index != 0) {
    const auto name = ShardName::parse(file.path());
    throw_incomplete(file.path(), fmt::format("is shard {} of {}, not the first", index + 1, count),
                     "Give the first shard" + (name ? ", " + name->sibling(1) : "") + ".");
  }
  const Strings shards = model.shards.empty() ? shards_by_name(file.path(), count) : model.shards;
  Strings missing;
  for (unsigned number = 2; number <= count; ++number) {
    if (!exists(shards[number - 1])) missing.push_back(shards[number - 1]);
  }
  if (!missing.empty()) throw_missing_shards(missing, count);

  std::uint64_t tensors = header.tensor_count;
  for (unsigned number = 2; number <= count; ++number) {
    const ModelFile shard(shards[number - 1]);
    GgufHeader own;
    read_gguf_header(shard, own);
    check_size(shard, own);
    if (setting(own.numbers, "split.no") + 1 != number) {
      throw_incomplete(shard.path(), fmt::format("is not shard {}, though named so", number));
    }
    tensors += own.tensor_count;
    model.size_bytes += shard.size();
  }
  const std::uint64_t stated = setting(header.numbers, "split.tensors.count");
  if (stated != 0 && stated != tensors) {
    throw_incomplete(file.path(),
                     fmt::format("and its other shards hold {} tensors, not {}", tensors, stated),
                     "Download all the shards again, from one revision.");
  }
}

void reject_other_artifact(const std::string& path, const GgufHeader& header) {
  const std::string type = setting(header.texts, "general.type");
  if (type == "adapter") {
    const std::string url = setting(header.texts, "general.base_model.0.repo_url");
    throw_adapter(path,
                  setting(header.texts, "adapter.type") == "lora" ? "a LoRA adapter" : "an adapter",
                  url.empty() ? setting(header.texts, "general.base_model.0.name") : url);
  }
  if (type == "mmproj" || setting(header.texts, "general.architecture") == "clip") {
    throw_wrong_artifact(path, "is a multimodal projector (clip), not a model",
                         "Check the language model's GGUF, and give this one with --mmproj.");
  }
  if (type == "imatrix") {
    throw_wrong_artifact(path, "is an importance matrix for quantizing, not a model",
                         "Check the model's own GGUF.");
  }
}

}  // namespace

void read_gguf(const ModelFile& file, Model& model) {
  model.format = "gguf";
  model.size_bytes = file.size();
  GgufHeader header;
  const auto learn_architecture = [&] {
    const std::string name = setting(header.texts, "general.architecture");
    if (is_valid_name(name)) model.architectures = {name};
  };
  try {
    read_gguf_header(file, header);
  } catch (const ModelProblem&) {
    learn_architecture();
    throw;
  }
  learn_architecture();
  const std::string length_key = setting(header.texts, "general.architecture") + ".context_length";
  model.stated_context = setting(header.numbers, length_key.c_str());
  reject_other_artifact(file.path(), header);
  check_size(file, header);
  check_shards(file, header, model);
  if (!header.texts.contains("general.architecture")) {
    throw_invalid(file.path(), "has no general.architecture, so no engine can tell what it is",
                  "Convert the model again, or download another file of it.",
                  {{"field", "general.architecture"}});
  }
  checked_model_name(header.texts["general.architecture"], file.path(), "general.architecture");

  if (header.is_big_endian != (std::endian::native == std::endian::big)) {
    model.notes.emplace_back(
        "The file's byte order is not this host's. llama.cpp loads it only after "
        "gguf-convert-endian.");
  }
  if (!header.repeated_key.empty()) {
    model.notes.push_back("The key " + header.repeated_key +
                          " is repeated, which recent builds of llama.cpp refuse.");
  }
  if (header.tensor_count == 0 && setting(header.numbers, "split.count") <= 1) {
    model.notes.emplace_back("The file holds no tensors.");
  }
}

}  // namespace archreg
