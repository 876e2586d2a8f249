#include "check/search/fix_search.hpp"

#include <fmt/format.h>

#include "check/search/blamed_parts.hpp"
#include "check/search/differences.hpp"
#include "check/search/moves.hpp"
#include "check/search/splits.hpp"
#include "support/byte_size.hpp"

namespace archreg {
namespace {

// A launch that starts, and was judged in each stage in which `earlier` was at fault. Under
// --allow not-judged, a change that only blinds the rehearsal would pass too.
bool cures(const Trial& trial, const Trial& earlier) {
  return trial.is_sound() && std::ranges::all_of(all_stages, [&](Stage stage) {
           const bool was_at_fault =
               earlier.rehearsal[stage].blames_model() || earlier.rehearsal[stage].is_too_close;
           return !was_at_fault || trial.rehearsal[stage].state != StageState::not_judged;
         });
}

// No change to the launch gets past these two.
bool lacks_files_or_gpu(const Trial& trial) {
  const Diagnosis* fault = trial.fault();
  return fault != nullptr && (fault->facts.contains("stages_skipped") ||
                              (fault->cause == Cause::no_device && trial.rehearsal.gpu.is_assumed));
}

bool is_unjudged(const Trial& trial) {
  return trial.verdict.kind <= Verdict::Kind::not_judged && !trial.lacks_memory();
}

// Goes depth first: each change answers the present fault, and stays if that fault is gone. It
// walks the same way each time, as far as the trials reach.
class FixWalk {
 public:
  FixWalk(const Trials& trials, const FixGuide& guide, const Environment& environment,
          const AttemptFilter& may_try)
      : ground_{guide, environment, trials},
        launch_(trials.at(0).attempt, ground_),
        may_try_(may_try) {}

  FixSearch run() {
    FixSearch search{.rehearsals = ground_.trials.size() - 1};
    for (const Trial& each : ground_.trials)
      std::ranges::copy(each.attempt.arguments, std::back_inserter(search.words_tried));
    const Trial& first = ground_.trials[0];
    if (first.fault() == nullptr || is_unjudged(first)) return search;
    explore({Move::Kind::repair, launch_}, first);
    if (is_found_) {
      search.outcome = FixSearch::Outcome::found;
      search.fix = fix_at_end_of(path_);
      search.other_faults = faults_along(path_);
      return search;
    }
    if (wanted_) search.outcome = FixSearch::Outcome::out_of_time;
    if (search.rehearsals < most_fix_rehearsals) search.next = wanted_;
    if (!furthest_.empty()) tell_of_furthest(search);
    return search;
  }

 private:
  struct Step {
    Move move;
    const Trial* trial;
  };
  using Path = std::vector<Step>;

  Moves moves_at(const Step& step) const {
    const Position position{launch_, step.move.draft, step.move.kind, *step.trial};
    if (step.trial->fault() == nullptr || is_unjudged(*step.trial)) return {};
    if (step.trial->lacks_memory()) return memory_moves(position, ground_);
    if (const auto refused = refused_split(*step.trial, ground_))
      return split_moves(position, *refused, ground_);
    return argument_moves(position, ground_);
  }

  // Gives true once the walk is over.
  bool explore(const Move& move, const Trial& trial) {
    path_.push_back({move, &trial});
    visited_.push_back(&trial);
    note_progress();
    if (path_.size() > 1 && cures(trial, *path_[path_.size() - 2].trial)) return is_found_ = true;
    if (lacks_files_or_gpu(trial)) return true;
    for (const Move& next : moves_at(path_.back())) {
      if (!is_permitted(differences(launch_, next.draft, ground_.options), ground_.guide)) continue;
      if (may_try_ && !may_try_(next.draft.attempt())) continue;
      const Trial* result = find_trial(ground_.trials, next.draft.attempt());
      if (result == nullptr) {
        wanted_ = next.draft.attempt();
        return true;
      }
      if (next.kind == Move::Kind::experiment) {
        if (result->fails_like(trial)) break;
        continue;
      }
      if (std::ranges::count(visited_, result) > 0) continue;
      if (!is_old_news(*result) && explore(next, *result)) return true;
      if (is_known_dead_end(*result, next)) break;
    }
    dead_ends_.push_back(&trial);
    path_.pop_back();
    return false;
  }

  bool is_old_news(const Trial& result) const {
    const auto is_alike = [&](const Trial* other) { return result.fails_like(*other); };
    return std::ranges::any_of(path_, is_alike, &Step::trial) ||
           std::ranges::any_of(dead_ends_, is_alike);
  }

  // Two ways past the present fault have met the same further one, which neither brought about.
  bool is_known_dead_end(const Trial& result, const Move& move) const {
    return !is_brought_about(result, move.draft) &&
           std::ranges::any_of(dead_ends_, [&](const Trial* other) {
             return other != &result && result.fails_like(*other);
           });
  }

  // Whether the fault is in a value that the search itself put there.
  bool is_brought_about(const Trial& trial, const Draft& draft) const {
    if (trial.fault() == nullptr) return false;
    if (trial.lacks_memory()) {
      return std::ranges::any_of(path_,
                                 [&](const Step& step) {
                                   return step.trial != &trial && step.trial->lacks_memory();
                                 }) ||
             split_of(draft, ground_.guide) != split_of(launch_, ground_.guide);
    }
    const BlamedParts blamed = blamed_parts(draft, *trial.fault(), ground_);
    return std::ranges::any_of(
               blamed.arguments,
               [&](std::size_t index) { return !draft.arguments[index].is_as_meant; }) ||
           std::ranges::any_of(blamed.variables, [&](const std::string& name) {
             return draft.variables.contains(name);
           });
  }

  static std::size_t stages_passed(const Trial& trial) {
    return std::ranges::count_if(all_stages, [&](Stage stage) {
      return trial.rehearsal[stage].state <= StageState::warned;
    });
  }

  void note_progress() {
    const Trial& trial = *path_.back().trial;
    const bool is_further = furthest_.empty() || lacks_files_or_gpu(trial) ||
                            stages_passed(trial) > stages_passed(*furthest_.back().trial);
    if (path_.size() > 1 && is_further && !is_brought_about(trial, path_.back().move.draft))
      furthest_ = path_;
  }

  // The search gave an unknown flag another name, which was refused too, and is gone in the end.
  bool is_about_failed_guess(const Trial& trial, const Draft& draft, const Draft& last) const {
    return std::ranges::any_of(blamed_parts(draft, *trial.fault(), ground_).arguments,
                               [&](std::size_t index) {
                                 const std::string& flag = draft.arguments[index].flag;
                                 return launch_.find(flag) == nullptr && last.find(flag) == nullptr;
                               });
  }

  std::vector<Diagnosis> faults_along(const Path& path) const {
    std::vector<Diagnosis> faults;
    bool has_lacked_memory = path[0].trial->lacks_memory();
    for (std::size_t index = 1; index < path.size(); ++index) {
      const auto& [move, trial] = path[index];
      if (trial->fault() == nullptr || is_unjudged(*trial)) continue;
      const bool is_own = trial->lacks_memory() ? !std::exchange(has_lacked_memory, true) &&
                                                      split_of(move.draft, ground_.guide) ==
                                                          split_of(launch_, ground_.guide)
                                                : !is_brought_about(*trial, move.draft);
      if (is_own && !is_about_failed_guess(*trial, move.draft, path.back().move.draft))
        faults.emplace_back(*trial->fault()).is_warning = false;
    }
    return faults;
  }

  void tell_of_furthest(FixSearch& search) const {
    const auto& [move, trial] = furthest_.back();
    const std::string steps = instructions(differences(launch_, move.draft, ground_.options));
    search.other_faults = faults_along(furthest_);
    if (!is_unjudged(*trial) && !lacks_files_or_gpu(*trial)) return;
    if (!wanted_) search.outcome = FixSearch::Outcome::unproven;
    search.advice = fmt::format(
        "{} That was rehearsed, and gets past this, but is not proven to start.", steps);
    if (const Diagnosis* limit = trial->fault())
      search.advice += fmt::format(" {} {}", limit->summary, limit->remedy);
  }

  Fix fix_at_end_of(const Path& path) const {
    const auto& [move, trial] = path.back();
    const auto changes = differences(launch_, move.draft, ground_.options);
    Fix fix{trial->attempt, instructions(changes)};
    std::uint64_t wanted = launch_.number(ground_.guide.context).value_or(0);
    for (const Step& step : path) {
      if (wanted == 0 &&
          (step.move.kind == Move::Kind::repair || step.move.kind == Move::Kind::split))
        wanted = step.move.draft.number(ground_.guide.context).value_or(0);
      if (wanted == 0) wanted = step.trial->rehearsal.memory.context_length.value_or(0);
    }
    if (const auto context = trial->rehearsal.memory.context_length; context && *context < wanted) {
      fix.costs.push_back(fmt::format("The context falls from {} tokens to {}.",
                                      with_commas(wanted), with_commas(*context)));
      if (const std::uint64_t requests = requests_sharing_context(move.draft, ground_.guide);
          requests > 1)
        fix.costs.back() += fmt::format(" {} requests share it.", requests);
    }
    const MemoryNeed& memory = trial->rehearsal.memory;
    const auto has_lacked_memory = [](const Step& step) { return step.trial->lacks_memory(); };
    if (memory.most_usable_bytes && memory.max_context_length &&
        memory.max_context_length < memory.context_length &&
        std::ranges::any_of(path, has_lacked_memory)) {
      fix.costs.push_back(
          fmt::format("The cache holds requests of up to {} tokens, of a context of {}.",
                      with_commas(memory.max_context_length.value_or(0)),
                      with_commas(memory.context_length.value_or(0))));
    }
    // A misspelt flag asked for its GPUs all the same.
    const auto is_meant = [](const Step& step) { return step.move.kind == Move::Kind::repair; };
    const Draft& meant = std::prev(std::ranges::find_if_not(path, is_meant))->move.draft;
    const std::uint64_t before = count_of(split_of(meant, ground_.guide));
    const std::uint64_t after = count_of(split_of(move.draft, ground_.guide));
    if (before != after) {
      const std::string unit = trial->rehearsal.gpu.name.empty() ? "rank" : "GPU";
      fix.costs.push_back(
          fmt::format("It runs on {}, where the launch asked for {}.",
                      after == 1 ? "one " + unit : fmt::format("{} {}s", after, unit), before));
    }
    std::ranges::move(costs_of(changes, ground_), std::back_inserter(fix.costs));
    if (trial->verdict.allowed.contains(Allowance::not_judged))
      fix.costs.emplace_back("Not all of it could be judged, as --allow not-judged permits.");
    return fix;
  }

  SearchGround ground_;
  Draft launch_;
  const AttemptFilter& may_try_;
  Path path_;
  Path furthest_;  // This got past the most stages, where none starts.
  std::vector<const Trial*> visited_;
  std::vector<const Trial*> dead_ends_;
  std::optional<LaunchAttempt> wanted_;
  bool is_found_ = false;
};

}  // namespace

FixSearch search_for_fix(const Trials& trials, const FixGuide& guide,
                         const Environment& environment, const AttemptFilter& may_try) {
  return FixWalk(trials, guide, environment, may_try).run();
}

}  // namespace archreg
