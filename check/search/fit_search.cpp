#include "check/search/fit_search.hpp"

#include <fmt/format.h>

#include "check/search/fit_walk.hpp"
#include "support/byte_size.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

using Devices = std::vector<std::optional<Gpu>>;  // No GPU stands for this host.

std::optional<std::uint64_t> longest_context_in(const Trials& trials) {
  for (const Trial& trial : trials) {
    if (const auto longest = trial.rehearsal.memory.model_context_length) return longest;
  }
  return std::nullopt;
}

Draft first_draft(const FitQuestion& question, const std::optional<Gpu>& gpu,
                  const SearchGround& ground) {
  const FixGuide& guide = ground.guide;
  Draft draft({.arguments = question.arguments, .gpu = gpu}, ground);
  const auto lacks = [&](const Strings& names) {
    return !names.empty() && draft.find(names[0]) == nullptr;
  };
  if (question.context && !guide.context.empty() && !lacks(guide.context))
    throw UsageError(
        fmt::format("give the context with --context or with {}, not with both", guide.context[0]));
  if (question.concurrency > draft.number(guide.concurrency).value_or(UINT64_MAX))
    throw UsageError(fmt::format("{} allows fewer requests at once than --concurrency asks for",
                                 guide.concurrency[0]));

  if (lacks(guide.context) && guide.has_shared_context) {
    // If the files do not tell the model's own either, 0 asks for it.
    const auto context = question.context ? question.context : longest_context_in(ground.trials);
    const std::uint64_t requests =
        std::max(question.concurrency, requests_sharing_context(draft, guide));
    draft.set(guide.context[0],
              {std::to_string(context.value_or(question.stated_context) * requests)});
  } else if (lacks(guide.context) && question.context) {
    draft.set(guide.context[0], {std::to_string(*question.context)});
  }
  if (lacks(guide.concurrency) && question.concurrency > guide.usual_concurrency)
    draft.set(guide.concurrency[0], {std::to_string(question.concurrency)});
  for (const std::string& change : guide.fit_adds) {
    if (const Strings words = split(change, " "); lacks(words)) draft.apply(words);
  }
  // An engine with such a list spreads over all the GPUs that there are, unless it is given one.
  const bool has_several = std::ranges::any_of(ground.trials, [&](const Trial& trial) {
    return trial.attempt.gpu == gpu && trial.rehearsal.memory.device_count.value_or(1) > 1;
  });
  if (has_several && lacks(guide.device_list)) draft.set(guide.device_list[0], {"1"});
  return {draft.attempt(), ground};
}

// A build for the CPU goes through its stages, and takes no notice of a GPU.
bool ignores_gpus(const Trials& trials) {
  return std::ranges::any_of(trials, [](const Trial& trial) {
    return trial.attempt.gpu && trial.rehearsal.gpu.name.empty() &&
           trial.rehearsal.memory.device_bytes;
  });
}

// The first trial shows whether this host has a GPU.
Devices devices_for(const FitQuestion& question, const Trials& trials) {
  if (!question.gpus.empty()) return {question.gpus.begin(), question.gpus.end()};
  const bool has_gpu = std::ranges::any_of(trials, [](const Trial& trial) {
    return !trial.attempt.gpu && !trial.rehearsal.gpu.name.empty() &&
           !trial.rehearsal.gpu.is_assumed;
  });
  if (trials.empty() || has_gpu || question.is_for_this_host || ignores_gpus(trials))
    return {std::nullopt};
  return {parse_gpu("T4"), parse_gpu("L4"), parse_gpu("L40S"), parse_gpu("A100-80GB"),
          parse_gpu("H100")};
}

FitPlan plan_without_gpu(const Gpu& gpu) {
  return {.device = gpu.name,
          .diagnosis =
              Diagnosis{.cause = Cause::not_judged,
                        .summary = "This build of the engine runs on the CPU alone.",
                        .remedy = "Name a build for GPUs with --engine, or leave out --device."}};
}

}  // namespace

FitSearch search_for_fit(const FitQuestion& question, const Trials& trials, const FixGuide& guide,
                         const Environment& environment) {
  const SearchGround ground{guide, environment, trials};
  if (const auto longest = longest_context_in(trials); longest && question.context > longest) {
    throw UsageError(fmt::format("--context: {} tokens is past the model's own context of {}",
                                 with_commas(question.context.value_or(0)), with_commas(*longest)));
  }
  FitSearch search;
  for (const std::optional<Gpu>& gpu : devices_for(question, trials)) {
    if (gpu && ignores_gpus(trials)) {
      search.plans.push_back(plan_without_gpu(*gpu));
      continue;
    }
    FitWalk walk(question, first_draft(question, gpu, ground), ground);
    search.plans.push_back(walk.run());
    if (const auto& wanted = walk.wanted()) search.next.push_back(*wanted);
  }
  // The figures of one rehearsal spare most of the others, and the largest GPU gets furthest.
  const bool has_figures = std::ranges::any_of(
      trials, [&](const Trial& each) { return need_shown_by(each, ground).has_value(); });
  if (!has_figures && search.next.size() > 1) {
    search.next = {std::ranges::max(search.next, {}, [](const LaunchAttempt& each) {
      return each.gpu ? each.gpu->memory_bytes : 0;
    })};
  }
  return search;
}

}  // namespace archreg
