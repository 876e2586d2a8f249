// The engine has already judged these tensors. Their names serve only to find the likely story.

#include "diagnosis/tensor_story.hpp"

#include <fmt/format.h>

#include <set>

#include "diagnosis/adapter_story.hpp"

namespace archreg {
namespace {
using Kind = TensorFault::Kind;

// What stands before the names that the model wants, if the checkpoint has them behind a prefix.
std::string prefix_of(const SortedFaults& faults) {
  std::set<std::string_view> wanted;
  for (const TensorFault& fault : faults.unloaded) wanted.insert(fault.name);
  for (const TensorFaults* group : {&faults.unexpected, &faults.refused}) {
    for (const TensorFault& fault : *group) {
      const std::string_view name = fault.name;
      if (contains(name, "_orig_mod")) return "_orig_mod.";
      if (name.starts_with("module.")) return "module.";
      for (auto dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
        if (wanted.contains(name.substr(dot + 1))) return std::string(name.substr(0, dot + 1));
      }
    }
  }
  return {};
}

std::optional<TensorStory> unmerged_adapter(const SortedFaults& faults) {
  for (const TensorFaults* group : {&faults.unexpected, &faults.refused}) {
    for (const TensorFault& fault : *group) {
      if (!contains_any(fault.name, {".lora_", ".base_layer."})) continue;
      return TensorStory{
          fault.name,
          fmt::format("The checkpoint holds {}: it was saved with a LoRA adapter that "
                      "was not merged.",
                      first_of(*group)),
          "Call merge_and_unload() before saving, or serve the base model with the "
          "adapter beside it."};
    }
  }
  return std::nullopt;
}

// A tensor below a pickle's key is named as in Python: ['model']['lm_head.weight'].
std::optional<TensorStory> trainers_state(const SortedFaults& faults) {
  if (faults.unexpected.empty() || !faults.unexpected[0].name.starts_with('[')) return std::nullopt;
  const std::string& name = faults.unexpected[0].name;
  const std::string key = name.substr(0, name.find("][") + 1);
  return TensorStory{
      key,
      fmt::format("The checkpoint holds its tensors below the key {}, as a trainer's "
                  "saved state does, and the engine reads only the top level.",
                  key),
      "Save the model's own state dict, or call save_pretrained()."};
}

std::optional<TensorStory> prefixed_names(const SortedFaults& faults) {
  const std::string prefix = prefix_of(faults);
  if (prefix.empty()) return std::nullopt;
  const TensorFaults& strangers = faults.unexpected.empty() ? faults.refused : faults.unexpected;
  std::string origin = "a wrapper around the model";
  if (prefix == "_orig_mod.") origin = "torch.compile";
  if (prefix == "module.") origin = "DistributedDataParallel";
  return TensorStory{
      prefix,
      fmt::format("The checkpoint's names have the prefix {} that {} leaves, so the "
                  "model has no place for {}.",
                  prefix, origin, first_of(strangers)),
      fmt::format("Save the unwrapped model again, or strip {} from the names.", prefix)};
}

// The two sizes, if the shapes differ in one dimension only.
std::optional<std::pair<std::string, std::string>> lone_difference(const TensorFault& fault) {
  const Strings found = split(fault.found, "[], ");
  const Strings expected = split(fault.expected, "[], ");
  const auto [here, there] = std::ranges::mismatch(found, expected);
  if (found.size() != expected.size() || here == found.end() ||
      !std::equal(here + 1, found.end(), there + 1)) {
    return std::nullopt;
  }
  return std::pair(*here, *there);
}

std::optional<TensorStory> resized_vocabulary(const SortedFaults& faults) {
  const auto is_over_vocabulary = [](const TensorFault& fault) {
    const bool is_named_so = contains_any(
        fault.name,
        {"embed_tokens", "word_embeddings", "tok_embeddings", "wte.", "token_embd", "lm_head"});
    // Such a matrix is longer than it is wide, so it is the longest side that must differ.
    const auto sizes = lone_difference(fault);
    return is_named_so && sizes &&
           std::ranges::max(split(fault.found, "[], "), {}, [](const std::string& size) {
             return parse_number<std::uint64_t>(size).value_or(0);
           }) == sizes->first;
  };
  if (faults.misshapen.empty() || !std::ranges::all_of(faults.misshapen, is_over_vocabulary)) {
    return std::nullopt;
  }
  const TensorFault& first = faults.misshapen[0];
  const auto sizes = lone_difference(first).value_or(std::pair("", ""));
  return TensorStory{
      first.name,
      fmt::format("{}: the checkpoint has a vocabulary of {} and the config one of {}, as "
                  "when tokens are added in training, and only one of the two is saved again.",
                  with_shapes(first), sizes.first, sizes.second),
      fmt::format("Use the config that was saved with these weights, or set its "
                  "vocabulary size to {}.",
                  sizes.first)};
}

std::optional<TensorStory> other_shapes(const SortedFaults& faults) {
  if (faults.misshapen.empty()) return std::nullopt;
  const std::size_t others = faults.misshapen.size() - 1;
  return TensorStory{
      faults.misshapen[0].name,
      with_shapes(faults.misshapen[0]) +
          (others == 0 ? "."
                       : fmt::format(", and {} more are misshapen, as with a config from "
                                     "another size of the model.",
                                     others)),
      "Use the config that was saved with these weights, or convert the model again."};
}

std::optional<TensorStory> missing_head(const SortedFaults& faults) {
  if (faults.unloaded.size() != 1 || !faults.unexpected.empty() ||
      !contains(faults.unloaded[0].name, "lm_head")) {
    return std::nullopt;
  }
  return TensorStory{
      faults.unloaded[0].name,
      fmt::format("The checkpoint has no {}, and the config does not tie it to the "
                  "embeddings.",
                  faults.unloaded[0].name),
      "Save the model again with its head, or set tie_word_embeddings if it was trained "
      "so."};
}

TensorStory plain_account(const SortedFaults& faults) {
  if (!faults.unloaded.empty() && !faults.unexpected.empty()) {
    return {faults.unloaded[0].name,
            fmt::format("The checkpoint lacks {}, and holds {}, for which the model has no place.",
                        first_of(faults.unloaded), first_of(faults.unexpected)),
            "Check that the config names the class that saved these weights, or rename them."};
  }
  if (!faults.unloaded.empty()) {
    return {faults.unloaded[0].name,
            fmt::format("The checkpoint lacks {}.", first_of(faults.unloaded)),
            "Save or convert the whole model again, and use the config that belongs to it."};
  }
  if (!faults.unexpected.empty()) {
    return {faults.unexpected[0].name,
            fmt::format("The checkpoint holds {}, for which the model has no place.",
                        first_of(faults.unexpected)),
            "Save the model again without it, or name in the config the class that has it."};
  }
  return {faults.refused[0].name,
          fmt::format("The loader refuses {}.", with_shapes(faults.refused[0])),
          "Use the config that was saved with these weights, or convert the model again."};
}

}  // namespace

Diagnosis tell_tensor_story(const std::vector<TensorFault>& tensors) {
  constexpr std::size_t most_listed = 100;
  const std::array groups{std::pair{&SortedFaults::unloaded, "missing_tensors"},
                          std::pair{&SortedFaults::unexpected, "unexpected_tensors"},
                          std::pair{&SortedFaults::misshapen, "misshapen_tensors"},
                          std::pair{&SortedFaults::refused, "refused_tensors"},
                          std::pair{&SortedFaults::ignored, "ignored_tensors"}};
  SortedFaults faults;
  std::map<std::string, Strings> lists;
  for (const TensorFault& fault : tensors) {
    const auto& [group, key] = groups.at(static_cast<std::size_t>(fault.kind));
    (faults.*group).push_back(fault);
    Strings& list = lists[key];
    if (list.size() < most_listed) {
      list.push_back(fault.kind == Kind::misshapen ? with_shapes(fault) : fault.name);
    }
  }
  std::optional<TensorStory> story;
  // Only an adapter's tensors can be ignored.
  if (is_adapter_part(tensors[0].part) || !faults.ignored.empty())
    story = tell_adapter_story(faults);
  for (const auto teller : {trainers_state, unmerged_adapter, prefixed_names, resized_vocabulary,
                            other_shapes, missing_head}) {
    if (!story) story = teller(faults);
  }
  if (!story) story = plain_account(faults);
  Diagnosis diagnosis{.cause = Cause::weights_mismatch,
                      .culprit = story->culprit,
                      .summary = story->summary,
                      .remedy = story->remedy,
                      .facts = {lists.begin(), lists.end()}};
  name_base_model(tensors[0].base, diagnosis);
  return diagnosis;
}

}  // namespace archreg
