#include "check/memory.hpp"

#include <fmt/format.h>

#include "diagnosis/shortage.hpp"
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

std::optional<Diagnosis> want_of_main_memory(const Rehearsal& rehearsal,
                                             const RehearsalTerms& terms) {
  const auto needed = rehearsal.memory.host_free_bytes;
  if (!needed) return std::nullopt;
  // For a GPU build, the budget is the GPU's.
  const auto budget = rehearsal.gpu.name.empty() ? terms.memory_budget : std::nullopt;
  const std::uint64_t available = budget ? *budget : free_memory();
  if (*needed <= available) return std::nullopt;
  return tell_host_shortage(*needed, available, budget.has_value());
}

// A device or a budget excuses nothing: an init container names them too, and has the pod's
// /dev/shm.
std::optional<Diagnosis> want_of_shared_memory(const Rehearsal& rehearsal,
                                               const RehearsalTerms& terms) {
  const auto needed = rehearsal.memory.shared_memory_bytes;
  if (!needed) return std::nullopt;
  const auto available = terms.shared_memory ? terms.shared_memory : free_shared_memory();
  if (!available || *needed <= *available) return std::nullopt;
  return tell_shared_memory_shortage(*needed, *available, terms.shared_memory.has_value());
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
                   .remedy = weights < budget.bytes
                                 ? "Use a shorter context, or use more or larger devices."
                                 : "Use a smaller quantisation, or use more or larger devices.",
                   .facts = {{"needed_bytes", static_cast<std::int64_t>(weights + cache)},
                             {"budget_bytes", static_cast<std::int64_t>(budget.bytes)}},
                   .is_warning = !budget.is_binding};
}

void hold_against_host(Rehearsal& rehearsal, const RehearsalTerms& terms) {
  if (rehearsal.refusal || rehearsal.breakage) return;
  rehearsal.refusal = want_of_shared_memory(rehearsal, terms);
  if (!rehearsal.refusal) rehearsal.refusal = want_of_main_memory(rehearsal, terms);
  if (!rehearsal.refusal) return;
  rehearsal.close_call.reset();
  rehearsal[Stage::memory] = {StageState::failed};
}

}  // namespace archreg
