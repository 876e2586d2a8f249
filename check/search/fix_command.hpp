// A launch as a line for a shell.
#pragma once

#include "check/search/trial.hpp"
#include "config/fix_guide.hpp"
#include "config/manifest.hpp"
#include "model/model.hpp"
#include "support/environment.hpp"

namespace archreg {

// All of a launch but the engine's arguments.
struct LaunchLead {
  Strings variables;  // NAME=VALUE
  Strings words;      // The program and the model.
  Strings unset_variables;

  // A launch from a file is rehearsed with this host's paths, and without some of its options.
  std::map<std::string, std::string> shown_paths;
  Strings kept_arguments;
};

// Adds those of --env, which the launch was rehearsed with, and the user's shell does not have.
LaunchLead with_variables(LaunchLead lead, const std::map<std::string, std::string>& variables);

// For a model that was not given in a launch. `name` is as the user gave it, and may be empty.
LaunchLead lead_for(const std::string& name, const Model& model, const Manifest& engine,
                    const FixGuide& guide, const Environment& environment);

// What may be shown of a launch. In `command`, a secret is a variable that the shell insists on.
struct ShownLaunch {
  Strings arguments;
  VariableChanges environment;
  std::string command;
  Strings secret_variables;  // The user has to set these.
};

ShownLaunch show_launch(const LaunchLead& lead, const LaunchAttempt& attempt,
                        const Environment& environment);

}  // namespace archreg
