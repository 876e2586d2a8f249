#include "inspector/diagnosis/experiments.hpp"

#include <fmt/format.h>

#include <bit>
#include <chrono>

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

class Laboratory {
 public:
  Laboratory(const Run& failure, const Environment& environment, const Rerun& rerun, double budget)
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
    if (result_.guilty.empty()) result_.passing_run.reset();
    return std::move(result_);
  }

 private:
  enum class Outcome { passes, fails_alike, fails_otherwise };

  Outcome attempt(const Suspects& removed) {
    const double left = budget_ - Seconds(Clock::now() - start_).count();
    auto run = left > 0 ? rerun_(without(environment_, removed), left) : std::nullopt;
    if (!run) throw OutOfTime();
    if (run->health() < failure_.health()) {
      result_.passing_run = std::move(run);
      return Outcome::passes;
    }
    if (!run->fails_like(failure_)) return Outcome::fails_otherwise;
    return Outcome::fails_alike;
  }

  Outcome logged_attempt(const Suspects& removed) {
    const Outcome outcome = attempt(removed);
    const char* failing = outcome == Outcome::fails_alike ? "fails alike" : "fails in another way";
    result_.log.push_back(fmt::format("{}: {}", describe_removal(removed),
                                      outcome == Outcome::passes ? "loads" : failing));
    return outcome;
  }

  void clear(const Suspects& suspects) {
    result_.cleared.insert(result_.cleared.end(), suspects.begin(), suspects.end());
  }

  bool is_on_stack(const Suspect& suspect) const {
    return std::ranges::any_of(failure_.observation.worker.backtrace, [&](const Frame& frame) {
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
    const bool is_hang = failure_.observation.worker.limit == Limit::deadline;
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

  const Run& failure_;
  const Environment& environment_;
  const Rerun& rerun_;
  double budget_;
  Clock::time_point start_ = Clock::now();
  Experiments result_;
};

}  // namespace

Run::Health Run::health() const {
  const Ending& ending = observation.worker;
  // Memory is checked at intervals, so a worker over the limit may still have finished.
  if (!report.is_complete() || report.tells_of_failure() || ending.limit == Limit::memory) {
    return Health::broken;
  }
  return ending.is_clean() ? Health::sound : Health::bad_exit;
}

bool Run::fails_like(const Run& other) const {
  const Ending& mine = observation.worker;
  const Ending& theirs = other.observation.worker;
  return report.phase == other.report.phase && report.load_error == other.report.load_error &&
         report.error.has_value() == other.report.error.has_value() &&
         (!report.exception || report.error == other.report.error) &&
         mine.signal == theirs.signal && mine.exit_code == theirs.exit_code &&
         mine.limit == theirs.limit;
}

Experiments experiment(const Run& failure, const Environment& environment,
                       const std::vector<Suspects>& groups, const Rerun& rerun, double budget) {
  return Laboratory(failure, environment, rerun, budget).run(groups);
}

}  // namespace archreg
