// The engine has already judged these tensors. Their names serve only to find the likely story.

#include "diagnosis/adapter_story.hpp"

#include <fmt/format.h>

#include "support/strings.hpp"

namespace archreg {
namespace {

constexpr const char* serve_with_its_base =
    "Serve the adapter with the model that it was made for.";
constexpr const char* merge_into_its_base =
    "Merge the adapter into the model that it was trained with, and serve that.";
constexpr const char* ignored_meanwhile =
    " Until then, requests for it get the base model's answers, changed only by any tensors that "
    "do apply.";

// The ranks that it has and should have, if nothing else is wrong with its shape.
std::optional<std::pair<std::string, std::string>> differing_ranks(const TensorFault& fault) {
  const Strings found = split(fault.found, "[], ");
  const Strings expected = split(fault.expected, "[], ");
  const bool is_a = contains_any(fault.name, {".lora_A", ".lora_embedding_A"});
  const bool is_b = contains_any(fault.name, {".lora_B", ".lora_embedding_B"});
  const std::size_t rank = is_a ? 0 : 1;
  if (is_a == is_b || found.size() != 2 || expected.size() != 2 ||
      found[1 - rank] != expected[1 - rank]) {
    return std::nullopt;
  }
  return std::pair(found[rank], expected[rank]);
}

bool is_of_embeddings(const TensorFault& fault) {
  return contains_any(fault.name, {"embed", "lm_head", "token_embd", "wte."});
}

std::optional<TensorStory> misshapen_halves(const SortedFaults& faults) {
  if (faults.misshapen.empty()) return std::nullopt;
  const auto other_width = std::ranges::find_if_not(
      faults.misshapen, [](const TensorFault& fault) { return bool(differing_ranks(fault)); });
  if (other_width == faults.misshapen.end()) {
    const TensorFault& first = faults.misshapen[0];
    const auto [rank, stated] = differing_ranks(first).value_or(std::pair("", ""));
    return TensorStory{
        first.name,
        fmt::format("{} is {}, where the adapter's config makes it {}: the config states a rank "
                    "of {}, and the tensors have {}.",
                    first.name, first.found, first.expected, stated, rank),
        fmt::format("Use the adapter_config.json that was saved with these tensors, or set its r "
                    "to {}. The launch must allow that rank too.",
                    rank)};
  }
  if (std::ranges::all_of(faults.misshapen, is_of_embeddings)) {
    return TensorStory{
        other_width->name,
        with_shapes(*other_width) + ", as when tokens are added in training the adapter.",
        merge_into_its_base};
  }
  return TensorStory{other_width->name,
                     with_shapes(*other_width) + ", as with an adapter for another model.",
                     serve_with_its_base};
}

std::optional<TensorStory> absent_halves(const SortedFaults& faults) {
  if (faults.unloaded.empty()) return std::nullopt;
  return TensorStory{faults.unloaded[0].name,
                     fmt::format("Its file lacks {}.", first_of(faults.unloaded)),
                     "Save the whole adapter again. A sharded trainer must gather it first."};
}

std::string fate_of(const TensorFaults& faults) {
  return fmt::format(fmt::runtime(faults[0].kind == TensorFault::Kind::ignored
                                      ? "the engine loads {} to no effect"
                                      : "the model has no layer that can take {}"),
                     first_of(faults));
}

std::optional<TensorStory> wrapped_names(const SortedFaults& faults) {
  constexpr std::array wrappers{std::pair{+"_orig_mod.", +"torch.compile"},
                                std::pair{+"module.", +"DistributedDataParallel"},
                                std::pair{+"_fsdp_wrapped_module.", +"FSDP"},
                                std::pair{+"_checkpoint_wrapped_module.", +"checkpoint_wrapper"},
                                std::pair{+"default.", +"PEFT's own state_dict()"}};
  for (const TensorFaults* group : {&faults.ignored, &faults.unexpected, &faults.refused}) {
    for (const auto& [prefix, origin] : wrappers) {
      const std::string step = fmt::format(".{}", prefix);
      if (group->empty() || !contains("." + group->front().name, step)) continue;
      return TensorStory{prefix,
                         fmt::format("Its names hold the {} that {} leaves, so {}.", prefix, origin,
                                     fate_of(*group)),
                         fmt::format("Strip {} from the names, or save the adapter again from the "
                                     "unwrapped model.{}",
                                     prefix, group == &faults.ignored ? ignored_meanwhile : "")};
    }
  }
  return std::nullopt;
}

TensorStory plain_adapter_account(const SortedFaults& faults) {
  if (!faults.ignored.empty() && std::ranges::all_of(faults.ignored, is_of_embeddings)) {
    return {faults.ignored[0].name,
            fmt::format("It adapts the embeddings or the head, but {}.", fate_of(faults.ignored)),
            fmt::format("Turn on adapters for those layers, if the engine has such an option, or "
                        "merge the adapter into its model.{}",
                        ignored_meanwhile)};
  }
  if (!faults.ignored.empty()) {
    return {faults.ignored[0].name,
            fmt::format("It has names that match no layer which takes an adapter, so {}.",
                        fate_of(faults.ignored)),
            fmt::format("Serve the adapter with the model and class that it was made for, or merge "
                        "it into that model.{}",
                        ignored_meanwhile)};
  }
  if (!faults.unexpected.empty()) {
    return {faults.unexpected[0].name,
            fmt::format("The model has no layer that can take {}.", first_of(faults.unexpected)),
            serve_with_its_base};
  }
  const TensorFault& first = faults.refused[0];
  if (!contains(first.name, "lora_")) {
    return {first.name,
            fmt::format("The engine refuses {}, which is a whole weight and no half of a LoRA "
                        "pair{}.",
                        first.name,
                        is_of_embeddings(first) ? ", as PEFT saves when tokens were added" : ""),
            merge_into_its_base};
  }
  return {first.name, fmt::format("The engine refuses {}.", with_shapes(first)),
          "Serve the adapter with the model that it was made for, or save it again."};
}

}  // namespace

bool is_adapter_part(std::string_view part) { return part.starts_with("the adapter"); }

TensorStory tell_adapter_story(const SortedFaults& faults) {
  for (const auto teller : {misshapen_halves, absent_halves, wrapped_names}) {
    if (auto story = teller(faults)) return *story;
  }
  return plain_adapter_account(faults);
}

void name_base_model(const std::string& base, Diagnosis& diagnosis) {
  if (base.empty()) return;
  diagnosis.facts["base_model"] = base;
  if (!contains(diagnosis.summary, base))
    diagnosis.summary += fmt::format(" It says that it was made for {}.", base);
}

}  // namespace archreg
