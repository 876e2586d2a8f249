#pragma once

#include "deployment/survey.hpp"

namespace archreg {

// A launch whose settings file has been turned into arguments, so that its paths can be followed.
struct UnfoldedLaunch {
  Strings arguments;
  // What "false" means depends on the engine's version, so such keys stay in a file.
  Strings settings_option;  // With its path; empty if the launch has none.
  std::string remaining_settings;
};

// Throws Obstacle.
UnfoldedLaunch unfold_settings_file(Survey& survey, const FoundLaunch& launch);

}  // namespace archreg
