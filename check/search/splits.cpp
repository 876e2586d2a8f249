#include "check/search/splits.hpp"

#include <numeric>

namespace archreg {
namespace {

void add_splits(std::uint64_t count, std::size_t parts, Split start, std::vector<Split>& all) {
  start.push_back(count);
  if (parts == 1) return all.push_back(std::move(start));
  for (std::uint64_t size = count; size > 0; --size) {
    start.back() = size;
    if (count % size == 0) add_splits(count / size, parts - 1, start, all);
  }
}

double figure_of(const std::optional<std::uint64_t>& figure) {
  return static_cast<double>(figure.value_or(0));
}

}  // namespace

std::uint64_t count_of(const Split& split) {
  return std::accumulate(split.begin(), split.end(), std::uint64_t{1}, std::multiplies());
}

Split split_of(const Draft& draft, const FixGuide& guide) {
  constexpr std::uint64_t largest_size = 4096;
  Split sizes;
  for (const Strings& names : guide.splits)
    sizes.push_back(std::clamp<std::uint64_t>(draft.number(names).value_or(1), 1, largest_size));
  if (guide.device_list.empty()) return sizes;
  const Argument* list = draft.find(guide.device_list[0]);
  Strings shares = split(list != nullptr ? join(list->values, ",") : "", ",/");
  std::erase_if(shares, [](const std::string& share) { return parse_number<double>(share) == 0; });
  return {std::max<std::uint64_t>(shares.size(), 1)};
}

Draft with_split(Draft draft, const Split& split, const FixGuide& guide) {
  const Split present = split_of(draft, guide);
  for (std::size_t index = 0; index < split.size(); ++index) {
    if (split[index] == present[index]) continue;
    if (guide.splits.empty()) {
      draft.set(guide.device_list[0], {join(Strings(split[index], "1"), ",")});
    } else {
      draft.set(guide.splits[index][0], {std::to_string(split[index])});
    }
  }
  return draft;
}

std::vector<Split> splits_into(std::uint64_t count, const FixGuide& guide) {
  const std::size_t parts = guide.device_list.empty() ? guide.splits.size() : 1;
  if (parts == 0) return std::vector<Split>(count == 1 ? 1 : 0);
  std::vector<Split> all;
  add_splits(count, parts, {}, all);
  return all;
}

std::uint64_t requests_sharing_context(const Draft& draft, const FixGuide& guide) {
  return guide.has_shared_context
             ? std::max<std::uint64_t>(draft.number(guide.concurrency).value_or(1), 1)
             : 1;
}

std::optional<std::size_t> refused_split(const Trial& trial, const SearchGround& ground) {
  const Diagnosis* fault = trial.fault();
  if (fault == nullptr || fault->cause != Cause::invalid_argument) return std::nullopt;
  const Split sizes = split_of(Draft(trial.attempt, ground), ground.guide);
  std::optional<std::size_t> found;
  for (const std::string& word : split(fault->culprit, " =")) {
    // Under any other spelling, it may be the flag itself that was refused.
    const EngineOption* option = ground.options.find(word);
    if (option == nullptr || !has(option->names, word)) continue;
    for (std::size_t index = 0; index < ground.guide.splits.size(); ++index) {
      if (option != ground.options.find(ground.guide.splits[index][0])) continue;
      // An engine that counts its GPUs may name one flag for the product of all.
      const auto largest = std::ranges::max_element(sizes);
      if (*largest > 1 && !found) found = sizes[index] > 1 ? index : largest - sizes.begin();
    }
  }
  return found;
}

bool is_ruled_out(const Split& split, const std::optional<Gpu>& gpu, const SearchGround& ground) {
  return std::ranges::any_of(ground.trials, [&](const Trial& trial) {
    const auto index = refused_split(trial, ground);
    // Later stages also ask what this GPU's kernels can take.
    if (!index ||
        (trial.attempt.gpu != gpu && trial.rehearsal[Stage::config].state != StageState::failed))
      return false;
    const Split tried = split_of(Draft(trial.attempt, ground), ground.guide);
    const bool lacked_gpus =
        count_of(tried) > trial.rehearsal.memory.device_count.value_or(UINT64_MAX);
    return lacked_gpus || count_of(tried) != tried[*index] ? tried == split
                                                           : tried[*index] == split[*index];
  });
}

std::optional<ModelNeed> need_shown_by(const Trial& trial, const SearchGround& ground) {
  const MemoryNeed& memory = trial.rehearsal.memory;
  if (!memory.weights_bytes || !memory.usable_bytes) return std::nullopt;
  const std::uint64_t asked = count_of(split_of(Draft(trial.attempt, ground), ground.guide));
  const auto count = static_cast<double>(std::min(asked, memory.devices.value_or(asked)));
  // Each GPU has a copy of some weights, and may have one of the whole cache.
  const double weights = figure_of(memory.weights_bytes) * (count > 1 ? count * 0.85 : 1);
  return ModelNeed{weights,
                   figure_of(memory.least_kv_bytes ? memory.least_kv_bytes : memory.kv_bytes),
                   memory.context_length.value_or(0)};
}

double room_shown_by(const Trial& trial, const std::optional<Gpu>& gpu) {
  const MemoryNeed& memory = trial.rehearsal.memory;
  const double usable =
      figure_of(memory.most_usable_bytes ? memory.most_usable_bytes : memory.usable_bytes);
  // More GPUs make a batch smaller on each, and add to the rest.
  if (!gpu || gpu == trial.attempt.gpu) return usable - figure_of(memory.runtime_bytes) / 2;
  const double share = usable / std::max(figure_of(memory.device_bytes), usable);
  return static_cast<double>(gpu->memory_bytes) * std::min(share + 0.03, 1.0);
}

}  // namespace archreg
