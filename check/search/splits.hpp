// The ways to spread a model over GPUs, and which of them the figures leave worth a rehearsal.
#pragma once

#include "check/search/draft.hpp"

namespace archreg {

// The search never goes past one host's worth.
inline constexpr std::uint64_t most_devices = 8;

// A size for each of the guide's splits, or the length of its list of devices.
using Split = std::vector<std::uint64_t>;

std::uint64_t count_of(const Split& split);
Split split_of(const Draft& draft, const FixGuide& guide);
Draft with_split(Draft draft, const Split& split, const FixGuide& guide);

// All with this count. The guide's first flag takes as much as it can in the first.
std::vector<Split> splits_into(std::uint64_t count, const FixGuide& guide);

// Each request gets this part of the context that the draft gives.
std::uint64_t requests_sharing_context(const Draft& draft, const FixGuide& guide);

// Which of the guide's splits the engine refused in this trial, if any.
std::optional<std::size_t> refused_split(const Trial& trial, const SearchGround& ground);

// Whether a trial has shown that the model cannot take one of these sizes.
bool is_ruled_out(const Split& split, const std::optional<Gpu>& gpu, const SearchGround& ground);

// What a model takes on all its GPUs together.
struct ModelNeed {
  double weights = 0;
  double cache = 0;  // For one request of `context` tokens, or for all where they share a context.
  std::uint64_t context = 0;
};

// It errs on the low side, so that it rules out nothing that would start.
std::optional<ModelNeed> need_shown_by(const Trial& trial, const SearchGround& ground);

// The room of each GPU for those two. This errs on the high side.
double room_shown_by(const Trial& trial, const std::optional<Gpu>& gpu);

}  // namespace archreg
