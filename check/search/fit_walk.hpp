#pragma once

#include "check/search/fit_search.hpp"
#include "check/search/splits.hpp"

namespace archreg {

// Counts up the GPUs of one kind until the model starts on them.
class FitWalk {
 public:
  // `start` has the GPU, the context and the concurrency.
  FitWalk(const FitQuestion& question, Draft start, const SearchGround& ground);

  FitPlan run();
  const std::optional<LaunchAttempt>& wanted() const { return wanted_; }  // `run` stopped for this.

 private:
  struct Tried {
    Draft draft;
    const Trial* trial;
  };
  std::vector<Split> splits_to_try() const;
  std::uint64_t device_limit() const;
  bool is_too_few(std::uint64_t count);
  bool holds_requests(const Trial& trial) const;
  bool may_come_to_hold(const Trial& trial) const;
  bool may_take(const Draft& next, const Draft& present) const;
  std::optional<Tried> settle(const Draft& draft, int changes_left);
  bool ends_walk(const Trial& trial, std::uint64_t count);
  FitPlan plan_of(const Tried& tried) const;
  bool has_rehearsals_left() const;
  Diagnosis out_of_time(std::uint64_t count) const;
  Diagnosis want_of_room() const;
  std::string remedy_for_room() const;
  std::string devices_in_words(std::uint64_t count) const;
  std::string device_name() const;

  const FitQuestion& question_;
  const SearchGround& ground_;
  const Draft start_;
  Draft base_;  // With what this GPU has been found to need.
  std::optional<LaunchAttempt> wanted_;
  std::string shortfall_;           // Why the most devices so far will not do.
  const Trial* doubt_ = nullptr;    // The last that could not be judged.
  const Trial* refusal_ = nullptr;  // The last that was refused for another reason than memory.
  bool are_weights_too_large_ = false;
  Strings notes_;
};

}  // namespace archreg
