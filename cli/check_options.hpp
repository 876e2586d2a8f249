#pragma once

#include "check/plan.hpp"
#include "check/search/fit_search.hpp"
#include "check/search/fix_command.hpp"
#include "diagnosis/diagnosis.hpp"

namespace archreg {

// The options of `check`, some of which `fit`, `snapshot` and `diff` share. They are no settings:
// only the command line can give them.
struct CheckOptions {
  bool rehearses = true;
  bool reads_values = false;
  bool is_strict = false;
  bool is_for_record = false;  // A snapshot holds the plain verdict of every engine.
  bool is_verbose = false;
  std::string skeleton_file;
  std::string junit_file;
  std::string sarif_file;
  Strings deployment_files;
  Strings mounts;
  Strings list_files;  // These list models, one to a line.
  RehearsalTerms terms;
  Strings launch;  // A whole command line that starts an engine.
  FitQuestion fit;

  // These come of taking the launch apart.
  std::string engine_kind;
  std::optional<LaunchLead> launch_lead;
  bool sets_variables = false;
  std::optional<Diagnosis> obstacle;  // This decides before any model is read.
  bool needs_exact_model =
      false;  // Engines do not find a model from a file in it, as archreg does.
};

}  // namespace archreg
