#pragma once

#include "check/search/trial.hpp"
#include "config/fix_guide.hpp"
#include "support/environment.hpp"

namespace archreg {

struct FitQuestion {
  std::vector<Gpu> gpus;  // With none, this host's is taken, or else some common ones.
  std::optional<std::uint64_t> context;
  std::uint64_t concurrency = 1;
  Strings arguments;
  bool is_for_this_host = false;     // Even if it has no GPU.
  std::uint64_t stated_context = 0;  // By the model's files, until the engine tells its own.
};

struct FitPlan {
  std::string device;
  const Trial* trial = nullptr;  // The launch that starts. Without one, there is a diagnosis.
  std::uint64_t devices = 0;
  std::optional<std::uint64_t> context;  // Of each request.
  Strings costs;
  Strings notes;  // Why fewer devices are not known to fail.
  std::optional<Diagnosis> diagnosis;
};

struct FitSearch {
  std::vector<LaunchAttempt> next;  // Rehearse these, add the trials, and ask again.
  std::vector<FitPlan> plans;       // What stands if the search ends here.
};

// This is pure. It throws UsageError for a context past the model's, or one that is given twice.
FitSearch search_for_fit(const FitQuestion& question, const Trials& trials, const FixGuide& guide,
                         const Environment& environment);

}  // namespace archreg
