#include "diagnosis/experiments.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <chrono>
#include <set>

#include "support/files.hpp"

namespace archreg {
namespace {
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// A coin-toss crash passes sixteen checks once in 65,536 times. Slow runs get fewer.
constexpr unsigned most_checks = 16;
constexpr unsigned fewest_checks = 4;
constexpr Seconds time_for_extra_checks{2};

struct OutOfTime : std::exception {};

class Experimenter {
 public:
  Experimenter(const Exchange& failure, const Environment& environment, const Rerun& rerun,
               double budget)
      : failure_(failure), environment_(environment), rerun_(rerun), budget_(budget) {}

  Experiments run(const std::vector<Suspects>& groups) {
    try {
      for (const Suspects& group : groups) {
        const Suspects smallest = narrow(group);
        if (smallest.empty()) continue;
        if (confirm(smallest)) result_.guilty = smallest;
        break;
      }
    } catch (const OutOfTime&) {
      result_.ran_out_of_time = true;
      result_.log.emplace_back("the time for experiments ran out");
    }
    if (result_.guilty.empty()) result_.passing.reset();
    return std::move(result_);
  }

 private:
  enum class Outcome { passes, fails_alike, fails_otherwise, vanishes };

  // Taking a folder away also takes away the faulty code in it. That mends nothing: what failed has
  // to be there, and work.
  bool gives_what_failed(const Exchange& other) const {
    if (is_rehearsal(failure_.request)) return std::holds_alternative<Rehearsed>(other.reply);
    if (!std::holds_alternative<List>(failure_.request)) {
      return std::holds_alternative<Described>(other.reply);
    }
    const Transcript& before = failure_.run->transcript;
    if (before.phases.last_working < Phase::describe) return true;
    const auto* listed = std::get_if<Listed>(&other.reply);
    if (listed == nullptr) return false;
    const std::set<std::string> names(listed->names.begin(), listed->names.end());
    return std::ranges::all_of(before.listed.names,
                               [&](const std::string& name) { return names.contains(name); });
  }

  Outcome attempt(const Suspects& removed) {
    const double left = budget_ - Seconds(Clock::now() - start_).count();
    auto run = left > 0 ? rerun_(without(environment_, removed), left) : std::nullopt;
    if (!run) throw OutOfTime();
    if (run->health() < failure_.health()) {
      if (!gives_what_failed(*run)) return Outcome::vanishes;
      result_.passing = std::move(run);
      return Outcome::passes;
    }
    if (!run->fails_like(failure_)) return Outcome::fails_otherwise;
    return Outcome::fails_alike;
  }

  Outcome logged_attempt(const Suspects& removed) {
    const Outcome outcome = attempt(removed);
    constexpr std::array words{"loads", "fails alike", "fails in another way",
                               "is no longer provided"};
    result_.log.push_back(fmt::format("{}: {}", describe_removal(removed),
                                      words.at(static_cast<std::size_t>(outcome))));
    return outcome;
  }

  void clear(const Suspects& suspects) {
    result_.cleared.insert(result_.cleared.end(), suspects.begin(), suspects.end());
  }

  bool is_on_stack(const Suspect& suspect) const {
    return std::ranges::any_of(failure_.run->observation.worker.backtrace, [&](const Frame& frame) {
      return same_file(frame.object, suspect.entry);
    });
  }

  // The fewest of `group` whose removal lets it pass; none if there are no such.
  Suspects narrow(Suspects group) {
    // Of two that fail only together either would do. Keep the one that the stack points to.
    std::ranges::stable_partition(group, [&](auto& suspect) { return !is_on_stack(suspect); });
    const Outcome outcome = logged_attempt(group);
    if (outcome == Outcome::passes) return put_back_bystanders(group);
    if (outcome == Outcome::fails_alike) clear(group);
    if (group.size() == 1) return {};
    // One of the group may be needed, as a folder that holds a dependency is. That can look like
    // the same failure, so single removals are still tried unless each costs a whole deadline.
    const bool is_hang = failure_.run->observation.worker.limit == Limit::deadline;
    if (outcome == Outcome::fails_alike && is_hang) return {};
    for (auto suspect = group.rbegin(); suspect != group.rend(); ++suspect) {
      if (logged_attempt({*suspect}) == Outcome::passes) return {*suspect};
    }
    return {};
  }

  Suspects put_back_bystanders(const Suspects& group) {
    Suspects removed = group;
    for (const Suspect& suspect : group) {
      if (removed.size() == 1) break;
      Suspects fewer = removed;
      std::erase(fewer, suspect);
      if (logged_attempt(fewer) == Outcome::passes) removed = fewer;
    }
    return removed;
  }

  // Runs with and without the suspects in Thue-Morse order, which no crash that comes on every
  // n-th run, or on the first few, can follow.
  bool confirm(const Suspects& suspects) {
    const auto start = Clock::now();
    result_.failures_with = 1;
    result_.passes_without = 1;
    for (unsigned check = 0; check < most_checks; ++check) {
      if (check >= fewest_checks && Clock::now() - start > time_for_extra_checks) break;
      const bool with_suspects = std::popcount(check) % 2 == 0;
      Outcome outcome{};
      try {
        outcome = attempt(with_suspects ? Suspects{} : suspects);
      } catch (const OutOfTime&) {
        if (check >= 3) break;
        throw;
      }
      if ((outcome == Outcome::passes) == with_suspects) {
        if (outcome == Outcome::fails_alike) clear(suspects);
        result_.is_flaky = true;
        result_.log.push_back(with_suspects ? "unchanged: loads this time"
                                            : describe_removal(suspects) + ": fails this time");
        return false;
      }
      ++(with_suspects ? result_.failures_with : result_.passes_without);
    }
    return true;
  }

  const Exchange& failure_;
  const Environment& environment_;
  const Rerun& rerun_;
  double budget_;
  Clock::time_point start_ = Clock::now();
  Experiments result_;
};

}  // namespace

Experiments experiment(const Exchange& failure, const Environment& environment,
                       const std::vector<Suspects>& groups, const Rerun& rerun, double budget) {
  return Experimenter(failure, environment, rerun, budget).run(groups);
}

}  // namespace archreg
