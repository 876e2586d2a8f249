// The public form of what the searches found.
#pragma once

#include "check/search/fit_search.hpp"
#include "check/search/fix_command.hpp"
#include "check/search/fix_search.hpp"
#include "support/json.hpp"

namespace archreg {

// What a search has made of a fault. It holds no secret.
struct FixReport {
  FixSearch search;
  ShownLaunch launch;  // The fix's.
  std::string remedy;  // Unless it is empty, this takes the place of the diagnosis's own.
  Strings program;     // For a daemon's client: the words that its model follows.
};

// It masks in `fault` what the fix shows to be a secret, such as the value of a misspelt --api-key.
FixReport report_on(FixSearch search, const LaunchLead& lead, const Environment& environment,
                    Diagnosis& fault);

// Adds `search`, and `fix` and `other_faults` where it has them.
void add_fix_json(const FixReport& report, Json& diagnosis);

// The fields that a fix and a plan share.
Json launch_json(const ShownLaunch& launch);

Json plan_json(const FitPlan& plan, const LaunchLead& lead, const Environment& environment);

}  // namespace archreg
