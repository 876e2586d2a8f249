#pragma once

#include "diagnosis/log/log_guide.hpp"

namespace archreg {

struct LoggedArguments {
  std::string model;
  Strings words;
  bool is_whole = true;  // False if a value has no form on a command line, or only some are taken.
};

// Turns the settings that a Python engine logs, as `'key': value, ...` or `key=value, ...`, back
// into its arguments.
LoggedArguments arguments_in(std::string_view settings, const LaunchRecord& record);

}  // namespace archreg
