#pragma once

#include "config/engine_release.hpp"
#include "deployment/survey.hpp"

namespace archreg {

// Which version of its engine a launch will have.
struct LaunchVersion {
  EngineRelease release;    // Its version is empty unless the file names one.
  std::string why_unknown;  // Empty too if the launch simply takes the host's engine.
  std::string remedy;
  bool is_users_image = false;  // The user can say which engine is in it, by naming one.

  bool operator==(const LaunchVersion&) const = default;
};

LaunchVersion version_of(const Survey& survey, const FoundLaunch& launch);

}  // namespace archreg
