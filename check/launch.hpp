#pragma once

#include "check/search/fix_command.hpp"
#include "config/manifest.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/protocol/request.hpp"
#include "support/environment.hpp"

namespace archreg {

struct LaunchedModel {
  std::string name;
  Strings own_arguments;  // A router adds these for this model alone.
};

// A command line that starts an engine, taken apart by that engine's manifest.
struct Launch {
  std::shared_ptr<const Manifest> manifest;
  std::string first_word;  // The engine's own program, or an interpreter.
  LaunchProgram program;
  bool imports_from_working_folder = false;  // As `python -m` does.
  Strings variables;                         // The NAME=VALUE words that stood before the program.
  Strings model_variables;  // These named a model, which the engine must get only as a skeleton.

  std::vector<LaunchedModel> models;  // One, unless it is a router.
  bool is_router = false;
  bool names_repository = false;      // The engine itself finds a GGUF in it.
  std::optional<Diagnosis> obstacle;  // Its models are where archreg cannot follow.
  bool trusts_model_code = false;
  Strings arguments;  // All the others, for the engine's own parser.
  LaunchLead lead;    // What stays in a fix's command.
};

// Throws UsageError if no adapter knows the program, or the launch names no model.
Launch parse_launch(const Strings& words, const Manifests& adapters,
                    const Environment& environment);

}  // namespace archreg
