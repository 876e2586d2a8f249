#include "check/memory.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "support/byte_size.hpp"
#include "support/host.hpp"

namespace archreg {
namespace {

struct Budget {
  std::uint64_t bytes = 0;
  std::string owner;        // This completes "but ... 80 GiB".
  bool is_binding = false;  // The launch is known to have no more.
};

Budget budget_for(const Rehearsal& rehearsal, const RehearsalTerms& terms) {
  if (terms.memory_budget) return {*terms.memory_budget, "the budget is", true};
  if (terms.gpu) return {terms.gpu->memory_bytes, "one " + terms.gpu->name + " has", true};
  const DescribedGpu& gpu = rehearsal.gpu;
  if (!gpu.name.empty()) return {gpu.memory_bytes, "one " + gpu.name + " has", !gpu.is_assumed};
  return {usable_memory(), "this host has"};
}

// Weights and cache are taken to divide evenly, so the count of devices is a lower bound.
std::string what_would_fit(const MemoryNeed& memory, std::uint64_t weights, std::uint64_t cache,
                           std::uint64_t budget) {
  const double share = static_cast<double>(weights + cache) / static_cast<double>(budget);
  const auto devices = std::bit_ceil(static_cast<std::uint64_t>(
      std::min(std::ceil(share * static_cast<double>(memory.devices.value_or(1))), 1e9)));
  Strings ways;
  constexpr std::uint64_t most_devices = 1024;
  if (devices <= most_devices) ways.push_back(fmt::format("at least {} such devices", devices));
  if (weights < budget && memory.context_length) {
    const auto tokens = static_cast<std::uint64_t>(static_cast<double>(*memory.context_length) *
                                                   static_cast<double>(budget - weights) /
                                                   static_cast<double>(cache));
    if (tokens > 0) {
      ways.insert(ways.begin(), fmt::format("a context of at most {} tokens", with_commas(tokens)));
    }
  }
  ways.emplace_back("a smaller quantisation");
  return "Use " + join(ways, ", or ") + ".";
}

}  // namespace

std::uint64_t memory_budget(const RehearsalTerms& terms) { return budget_for({}, terms).bytes; }

std::optional<Diagnosis> check_memory(const Rehearsal& rehearsal, const RehearsalTerms& terms) {
  const MemoryNeed& memory = rehearsal.memory;
  if (!memory.weights_bytes) {
    if (!terms.memory_budget && !terms.gpu) return std::nullopt;
    return Diagnosis{.cause = Cause::not_judged,
                     .summary =
                         "The engine reported no size for the weights, so archreg could not "
                         "judge whether they fit.",
                     .remedy = "To go on without knowing, give --allow not-judged."};
  }
  const std::uint64_t weights = *memory.weights_bytes;
  const std::uint64_t cache = memory.cache_bytes();
  const Budget budget = budget_for(rehearsal, terms);
  if (budget.bytes == 0 || weights + cache <= budget.bytes) return std::nullopt;
  std::string parts = byte_size_text(weights) + " of weights";
  if (cache > 0) parts += " and " + byte_size_text(cache) + " of KV cache";
  return Diagnosis{.cause = Cause::too_large,
                   .summary = fmt::format("It needs {} on each device ({}), but {} {}.",
                                          byte_size_text(weights + cache), parts, budget.owner,
                                          byte_size_text(budget.bytes)),
                   .remedy = what_would_fit(memory, weights, cache, budget.bytes),
                   .facts = {{"needed_bytes", static_cast<std::int64_t>(weights + cache)},
                             {"budget_bytes", static_cast<std::int64_t>(budget.bytes)}},
                   .is_warning = !budget.is_binding};
}

}  // namespace archreg
