#include "check/search/fit_walk.hpp"

#include <fmt/format.h>

#include "check/search/differences.hpp"
#include "check/search/moves.hpp"
#include "support/byte_size.hpp"

namespace archreg {

FitWalk::FitWalk(const FitQuestion& question, Draft start, const SearchGround& ground)
    : question_(question), ground_(ground), start_(std::move(start)), base_(start_) {}

std::string FitWalk::device_name() const {
  if (start_.gpu) return start_.gpu->name;
  for (const Trial& trial : ground_.trials) {
    const DescribedGpu& gpu = trial.rehearsal.gpu;
    if (!trial.attempt.gpu && !gpu.name.empty()) return gpu.name;
  }
  return "CPU";
}

std::string FitWalk::devices_in_words(std::uint64_t count) const {
  return fmt::format("{} x {}", count, device_name());
}

// A size that the arguments give is kept.
std::vector<Split> FitWalk::splits_to_try() const {
  const FixGuide& guide = ground_.guide;
  const Split given = split_of(start_, guide);
  const Draft asked({question_.arguments}, ground_);
  const auto keeps_given = [&](const Split& split) {
    for (std::size_t index = 0; index < split.size(); ++index) {
      const Strings& names = guide.splits.empty() ? guide.device_list : guide.splits[index];
      if (asked.find(names[0]) != nullptr && split[index] != given[index]) return false;
    }
    return true;
  };
  std::vector<Split> splits{given};
  for (std::uint64_t count = count_of(given) + 1; count <= device_limit(); ++count)
    std::ranges::copy_if(splits_into(count, guide), std::back_inserter(splits), keeps_given);
  return splits;
}

std::uint64_t FitWalk::device_limit() const {
  std::uint64_t limit = most_devices;
  for (const Trial& trial : ground_.trials) {
    const MemoryNeed& memory = trial.rehearsal.memory;
    if (trial.attempt.gpu != start_.gpu) continue;
    // Copies of the model that the arguments ask for take their share of the GPUs.
    const std::uint64_t count = count_of(split_of(Draft(trial.attempt, ground_), ground_.guide));
    const std::uint64_t copies =
        ground_.guide.splits.empty()
            ? 1
            : std::max<std::uint64_t>(memory.devices.value_or(1) / count, 1);
    limit = std::min(limit,
                     std::min(memory.device_count.value_or(most_devices), most_devices) / copies);
  }
  return device_name() == "CPU" ? 1 : limit;
}

// By the figures of any trial. Another GPU's kernels may hold the weights a little more tightly.
bool FitWalk::is_too_few(std::uint64_t count) {
  const std::uint64_t tokens = start_.number(ground_.guide.context).value_or(UINT64_MAX);
  const auto requests =
      static_cast<double>(ground_.guide.has_shared_context ? 1 : question_.concurrency);
  return std::ranges::any_of(ground_.trials, [&](const Trial& trial) {
    const auto need = need_shown_by(trial, ground_);
    const bool is_own = trial.attempt.gpu == start_.gpu;
    // What another GPU had to change, such as the type of the weights, says nothing of this one.
    const Draft tried(trial.attempt, ground_);
    if (!need ||
        (!is_own &&
         (!start_.gpu ||
          tried.arguments.size() !=
              with_split(start_, split_of(tried, ground_.guide), ground_.guide).arguments.size())))
      return false;
    const double cache = need->context <= tokens ? need->cache * requests : 0;
    const double needed = need->weights * (is_own ? 1 : 0.9) + cache;
    const double room = room_shown_by(trial, start_.gpu) * static_cast<double>(count);
    if (needed <= room) return false;
    are_weights_too_large_ = needed - cache > room;
    shortfall_ = fmt::format(
        "The weights and the KV cache take at least {}, and the room on {} is at most {}.",
        byte_size_text(static_cast<std::uint64_t>(needed)), devices_in_words(count),
        byte_size_text(static_cast<std::uint64_t>(std::max(room, 0.0))));
    return true;
  });
}

// Most engines start only with room for one request, so that has had its margin. Others need one.
bool FitWalk::holds_requests(const Trial& trial) const {
  const MemoryNeed& memory = trial.rehearsal.memory;
  if (!trial.is_sound()) return false;
  if (ground_.guide.has_shared_context)
    return memory.context_length.value_or(0) >= start_.number(ground_.guide.context).value_or(0);
  const bool takes_any_cache = memory.most_usable_bytes.has_value();
  if (!memory.kv_bytes || !memory.kv_available_bytes) return !takes_any_cache;
  const std::uint64_t margin =
      question_.concurrency > 1 || takes_any_cache ? memory.error_bytes.value_or(0) : 0;
  return static_cast<double>(*memory.kv_bytes) * static_cast<double>(question_.concurrency) <=
         static_cast<double>(*memory.kv_available_bytes) - static_cast<double>(margin);
}

// Whether a proposal for more memory is worth a rehearsal.
bool FitWalk::may_come_to_hold(const Trial& trial) const {
  const MemoryNeed& memory = trial.rehearsal.memory;
  if (!memory.most_usable_bytes) return !trial.is_sound();
  const std::uint64_t beside = memory.weights_bytes.value_or(0) + memory.runtime_bytes.value_or(0) +
                               memory.error_bytes.value_or(0);
  return beside + memory.least_kv_bytes.value_or(0) * question_.concurrency <=
         *memory.most_usable_bytes;
}

bool FitWalk::may_take(const Draft& next, const Draft& present) const {
  const FixGuide& guide = ground_.guide;
  const Draft given({question_.arguments}, ground_);
  const auto made = differences(start_, next, ground_.options);
  const auto is_split_flag = [&](const std::string& name) {
    const auto is_it = [&](const Strings& names) {
      return !names.empty() && ground_.options.name_of(names[0]) == name;
    };
    return is_it(guide.device_list) || std::ranges::any_of(guide.splits, is_it);
  };
  return next.attempt() != present.attempt() && is_permitted(made, guide) &&
         next.number(guide.concurrency).value_or(UINT64_MAX) >= question_.concurrency &&
         split_of(next, guide) == split_of(present, guide) &&
         std::ranges::all_of(made, [&](const Difference& each) {
           return given.find(each.name) == nullptr &&
                  (is_split_flag(each.name) || matches_any(guide.fit_may_change, each.name));
         });
}

// Follows the adapter's proposals, as far as `fit` may. It gives nothing if a trial is wanted.
std::optional<FitWalk::Tried> FitWalk::settle(const Draft& draft, int changes_left) {
  const Trial* trial = find_trial(ground_.trials, draft.attempt());
  if (trial == nullptr) {
    if (has_rehearsals_left()) wanted_ = draft.attempt();
    return std::nullopt;
  }
  const bool wants_room = trial->lacks_memory() || trial->is_sound();
  const bool may_improve =
      wants_room ? !holds_requests(*trial) && may_come_to_hold(*trial) : trial->fault() != nullptr;
  if (!may_improve || changes_left == 0) return Tried{draft, trial};
  const bool is_about_size = trial->lacks_memory() || refused_split(*trial, ground_);
  for (const Draft& next : proposed_drafts(draft, *trial)) {
    if (!may_take(next, draft)) continue;
    auto result = settle(next, changes_left - 1);
    if (!result || holds_requests(*result->trial)) return result;
    const bool is_cured = result->trial->is_sound() || result->trial->lacks_memory();
    if (wants_room || !is_cured) continue;
    if (!is_about_size) base_ = next;
    return result;
  }
  return Tried{draft, trial};
}

bool FitWalk::ends_walk(const Trial& trial, std::uint64_t count) {
  const Diagnosis* fault = trial.fault();
  const MemoryNeed& memory = trial.rehearsal.memory;
  if (memory.weights_bytes) are_weights_too_large_ = memory.kv_available_bytes.value_or(1) <= 0;
  if (trial.is_sound()) {
    shortfall_ = fmt::format("On {} it starts, but its cache holds only {} tokens.",
                             devices_in_words(count), with_commas(memory.kv_tokens.value_or(0)));
  } else if (trial.lacks_memory()) {
    shortfall_ = fmt::format("On {}: {}", devices_in_words(count), fault->summary);
    if (fault->cause == Cause::too_large) return false;
    doubt_ = &trial;
    add_once(notes_, devices_in_words(count) + " is too close to call.");
  } else if (const auto refused = refused_split(trial, ground_)) {
    return start_.find(ground_.guide.splits[*refused][0]) != nullptr;
  } else {
    // One way of splitting may have a trouble of its own, but not the first, and not two alike.
    const bool is_unjudged = trial.verdict.kind == Verdict::Kind::not_judged;
    const Trial*& last = is_unjudged ? doubt_ : refusal_;
    const bool is_general = count == count_of(split_of(start_, ground_.guide)) ||
                            (last != nullptr && trial.fails_like(*last));
    last = &trial;
    if (is_unjudged) add_once(notes_, devices_in_words(count) + " could not be judged.");
    if (is_general) shortfall_.clear();
    return is_general;
  }
  return false;
}

FitPlan FitWalk::plan_of(const Tried& tried) const {
  const MemoryNeed& memory = tried.trial->rehearsal.memory;
  const std::uint64_t count = count_of(split_of(tried.draft, ground_.guide));
  FitPlan plan{.device = device_name(),
               .trial = tried.trial,
               .devices = std::max(count, memory.devices.value_or(1)),
               .context = memory.context_length,
               .costs = costs_of(differences(start_, tried.draft, ground_.options), ground_),
               .notes = notes_};
  if (plan.context) *plan.context /= requests_sharing_context(tried.draft, ground_.guide);
  std::erase_if(plan.notes,
                [&](const std::string& note) { return note.starts_with(devices_in_words(count)); });
  constexpr std::uint64_t shared_memory_of_container = 64 << 20;
  if (memory.shared_memory_bytes.value_or(0) > shared_memory_of_container)
    plan.costs.push_back(fmt::format("It needs {} in /dev/shm.",
                                     byte_size_text(memory.shared_memory_bytes.value_or(0))));
  return plan;
}

std::string FitWalk::remedy_for_room() const {
  return fmt::format("{} a larger device or a quantised model.",
                     are_weights_too_large_
                         ? "Take"
                         : "Ask for a shorter --context or a lower --concurrency, or take");
}

Diagnosis FitWalk::out_of_time(std::uint64_t count) const {
  return {.cause = Cause::not_judged,
          .summary =
              fmt::format("The search ran out of {} before it had tried {}, so it may yet fit.",
                          has_rehearsals_left() ? "time" : "rehearsals", devices_in_words(count)),
          .remedy = has_rehearsals_left()
                        ? "Run it again with a higher --fix-budget. What was rehearsed is cached."
                        : "Give a split among the arguments.",
          .facts = {{"out_of_time", true}}};
}

bool FitWalk::has_rehearsals_left() const {
  constexpr std::ptrdiff_t most = 24;
  return std::ranges::count(ground_.trials, start_.gpu,
                            [](const Trial& each) { return each.attempt.gpu; }) < most;
}

Diagnosis FitWalk::want_of_room() const {
  const std::uint64_t most = count_of(splits_to_try().back());
  return {.cause = Cause::too_large,
          .summary = most > 1 ? fmt::format("It fits no split over up to {}. {}",
                                            devices_in_words(most), shortfall_)
                              : shortfall_,
          .remedy = remedy_for_room()};
}

FitPlan FitWalk::run() {
  constexpr int most_changes = 3;
  for (const Split& split : splits_to_try()) {
    const Draft draft = with_split(base_, split, ground_.guide);
    const bool was_tried = find_trial(ground_.trials, draft.attempt()) != nullptr;
    if (!was_tried && (is_too_few(count_of(split)) || is_ruled_out(split, start_.gpu, ground_)))
      continue;
    const auto tried = settle(draft, most_changes);
    if (!tried) return {.device = device_name(), .diagnosis = out_of_time(count_of(split))};
    if (holds_requests(*tried->trial)) return plan_of(*tried);
    if (!ends_walk(*tried->trial, count_of(split))) continue;
    const Diagnosis* fault = tried->trial->fault();
    return {.device = device_name(),
            .diagnosis =
                fault != nullptr
                    ? *fault
                    : Diagnosis{.cause = Cause::unknown_architecture,
                                .summary = "The engine does not have this model's architecture.",
                                .remedy = "Use another engine, or another version."}};
  }
  const Trial* decisive = doubt_ != nullptr ? doubt_ : refusal_;
  const bool has_fault = decisive != nullptr && decisive->fault() != nullptr;
  Diagnosis diagnosis = has_fault ? *decisive->fault() : want_of_room();
  if (has_fault && decisive->lacks_memory()) diagnosis.remedy = remedy_for_room();
  return {.device = device_name(), .diagnosis = std::move(diagnosis)};
}

}  // namespace archreg
