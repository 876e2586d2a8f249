#pragma once

#include <functional>

#include "check/search/trial.hpp"
#include "config/fix_guide.hpp"
#include "support/environment.hpp"

namespace archreg {

// A launch that was rehearsed, and started.
struct Fix {
  LaunchAttempt attempt;
  std::string instructions;  // What changed, in words.
  Strings costs;
};

struct FixSearch {
  // With `unproven`, a launch has nothing more against it than what could not be judged.
  enum class Outcome { found, none, unproven, out_of_time };

  std::optional<LaunchAttempt> next;  // Rehearse this, add the trial, and ask again.
  // The rest is what stands if the search ends here.
  Outcome outcome = Outcome::none;
  std::optional<Fix> fix;
  std::vector<Diagnosis> other_faults;
  std::string advice;  // Without a fix: what has been learnt, in words. It may be empty.
  std::size_t rehearsals = 0;
  Strings words_tried;  // The arguments of all trials, from which to learn their secrets.
};

inline constexpr std::size_t most_fix_rehearsals = 32;

// It passes the launches that may be rehearsed. An empty one passes all.
using AttemptFilter = std::function<bool(const LaunchAttempt&)>;

// The first trial is the launch itself, which runs in `environment`. This is pure.
FixSearch search_for_fix(const Trials& trials, const FixGuide& guide,
                         const Environment& environment, const AttemptFilter& may_try = {});

}  // namespace archreg
