#include <bit>

#include "check/search/moves.hpp"
#include "check/search/splits.hpp"

namespace archreg {
namespace {

// A context of so many tokens serves most uses, and is worth more than another GPU.
constexpr std::uint64_t fair_context = 4096;
constexpr std::uint64_t short_context = 1024;

// The GPUs that one copy of the model may have.
std::uint64_t device_limit(const Position& position, const SearchGround& ground) {
  const MemoryNeed& memory = position.trial.rehearsal.memory;
  const std::uint64_t count = count_of(split_of(position.draft, ground.guide));
  const std::uint64_t copies = std::max<std::uint64_t>(memory.devices.value_or(1) / count, 1);
  const std::uint64_t most =
      std::max(most_devices, count_of(split_of(position.launch, ground.guide)));
  return std::min(most, memory.device_count.value_or(UINT64_MAX) / copies);
}

void add_split(const Position& position, const Split& split, const SearchGround& ground,
               Moves& moves) {
  if (!is_ruled_out(split, position.draft.gpu, ground))
    moves.push_back({Move::Kind::split, with_split(position.draft, split, ground.guide)});
}

// Those counts up to `most` that the figures do not rule out for a context of `tokens`.
void add_more_devices(const Position& position, std::uint64_t most, std::uint64_t tokens,
                      const SearchGround& ground, Moves& moves) {
  const auto need = need_shown_by(position.trial, ground);
  const std::string shortage = text_of(position.trial.fault()->facts, "shortage");
  if (!need || position.trial.rehearsal.gpu.name.empty() ||
      has({"share", "host", "shared_memory"}, shortage)) {
    return;
  }
  const double part =
      need->context > tokens ? static_cast<double>(tokens) / static_cast<double>(need->context) : 1;
  const double room = room_shown_by(position.trial, std::nullopt);
  for (auto count = count_of(split_of(position.draft, ground.guide)) + 1; count <= most; ++count) {
    if (need->weights + need->cache * part > room * static_cast<double>(count)) continue;
    for (const Split& split : splits_into(count, ground.guide))
      add_split(position, split, ground, moves);
  }
}

// The adapter's figure has room for the error. This is 0 if no shorter context is known to fit.
std::uint64_t context_that_fits(const MemoryNeed& memory, const FixGuide& guide) {
  constexpr std::uint64_t step = 256;
  const std::uint64_t longest = memory.max_context_length.value_or(0);
  if (guide.context.empty() || longest >= memory.context_length.value_or(0)) return 0;
  return longest / step * step;
}

}  // namespace

Moves split_moves(const Position& position, std::size_t refused, const SearchGround& ground) {
  Moves moves;
  for (Draft& each : proposed_drafts(position.draft, position.trial))
    moves.push_back({Move::Kind::repair, std::move(each)});
  // The position before this one has all the other splits among its own moves.
  if (position.last_move == Move::Kind::split) return moves;

  const Split present = split_of(position.draft, ground.guide);
  const std::uint64_t most = std::min(count_of(present), device_limit(position, ground));
  std::vector<Split> splits;
  for (std::uint64_t count = most; count > 0; --count)
    std::ranges::move(splits_into(count, ground.guide), std::back_inserter(splits));
  // One changed number is the least change, and most models divide by two.
  std::ranges::stable_partition(splits, [&](Split split) {
    const std::uint64_t size = std::exchange(split[refused], present[refused]);
    return split == present && std::has_single_bit(size);
  });
  for (const Split& split : splits) add_split(position, split, ground, moves);
  return moves;
}

Moves memory_moves(const Position& position, const SearchGround& ground) {
  using Kind = Move::Kind;
  const MemoryNeed& memory = position.trial.rehearsal.memory;
  const std::uint64_t wanted = memory.context_length.value_or(0);
  const std::uint64_t tokens = context_that_fits(memory, ground.guide);
  const std::uint64_t limit = device_limit(position, ground);
  Moves moves;
  const auto shorten_if = [&](bool is_worth_it) {
    if (tokens == 0 || !is_worth_it) return;
    moves.push_back({Kind::economy, position.draft});
    moves.back().draft.set(ground.guide.context[0], {std::to_string(tokens)});
  };
  // GPUs that the launch had are taken back before anything else is given up.
  const std::uint64_t own = std::min(count_of(split_of(position.launch, ground.guide)), limit);
  const bool may_spread = position.last_move == Kind::repair || position.last_move == Kind::split;
  if (may_spread) add_more_devices(position, own, wanted, ground, moves);

  // Where the batch is what does not fit, the context is not the thing to give up.
  const bool is_for_batch = text_of(position.trial.fault()->facts, "shortage") == "batch";
  shorten_if(!is_for_batch && tokens >= std::min(fair_context, wanted / 4));
  for (Draft& each : proposed_drafts(position.draft, position.trial))
    moves.push_back({Kind::economy, std::move(each)});
  shorten_if(tokens >= short_context);
  // What was given up in vain is not carried over to more GPUs.
  if (may_spread) add_more_devices(position, limit, fair_context, ground, moves);
  if (position.last_move == Kind::economy) return moves;
  for (const std::string& change : position.trial.rehearsal.leads.resorts) {
    moves.push_back({Kind::resort, position.draft});
    moves.back().draft.apply(split(change, " "));
  }
  shorten_if(true);
  return moves;
}

}  // namespace archreg
