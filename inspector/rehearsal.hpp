#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnosis/serving_story.hpp"

namespace archreg {

using Stages = std::array<StageOutcome, all_stages.size()>;

// What an engine made of one model and launch.
struct Rehearsal {
  Stages stages;
  std::optional<Diagnosis> refusal;
  std::optional<Diagnosis> breakage;    // archreg's own deadline, worker or adapter failed.
  std::optional<Diagnosis> close_call;  // This is why the memory stage was not judged.
  std::vector<Diagnosis> warnings;      // The worst is first.

  MemoryNeed memory;
  FirstRequests serving;
  Leads leads;
  DescribedGpu gpu;
  std::uint64_t loaded_parameters = 0;
  std::uint64_t all_parameters = 0;
  std::string architecture;  // What the engine took the model for.
  std::string refused_file;  // The engine was reading this when it refused.
  Strings opened_files;
  std::string why_unconfined;
  bool is_offered = true;  // False, with nothing else set, if the engine has no rehearsal.

  StageOutcome& operator[](Stage stage) { return stages.at(static_cast<std::size_t>(stage)); }
  const StageOutcome& operator[](Stage stage) const {
    return stages.at(static_cast<std::size_t>(stage));
  }
  bool has(Stage stage) const { return !(*this)[stage].is_absent; }
  bool has_passed(Stage stage) const {
    return has(stage) && (*this)[stage].state <= StageState::warned;
  }

  bool was_interrupted() const {
    return std::ranges::any_of(stages, &StageOutcome::is_interrupted) ||
           (breakage && is_passing_trouble(breakage->cause));
  }

  // Takes the blame off the model, because `limit` is what the engine really met.
  void withdraw_blame(Diagnosis limit, const std::string& reason) {
    if (refusal) limit.facts["refusal"] = refusal->summary;
    for (StageOutcome& stage : stages) {
      if (stage.blames_model() || (refusal && stage.state == StageState::skipped))
        stage = {StageState::not_judged, reason};
    }
    breakage = std::move(limit);
    refusal.reset();
    loaded_parameters = all_parameters = 0;
    std::erase_if(warnings, [](const Diagnosis& each) {
      return each.cause == Cause::weights_mismatch || is_serving_fault(each);
    });
  }

  // Gives each of the `listed` stages that outcome, and leaves the others out.
  void fill(const Strings& listed, const StageOutcome& outcome) {
    for (const Stage stage : all_stages) {
      const bool is_listed = std::ranges::find(listed, name_of(stage)) != listed.end();
      (*this)[stage] = is_listed ? outcome : StageOutcome{.is_absent = true};
    }
  }

  static Rehearsal unjudged(const Strings& listed, const std::string& reason) {
    Rehearsal rehearsal;
    rehearsal.fill(listed, {StageState::not_judged, reason});
    return rehearsal;
  }
};

}  // namespace archreg
