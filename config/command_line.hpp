#pragma once

#include <string>

#include "config/options.hpp"

namespace archreg {

struct CommandLine {
  std::string command;  // "query", "cache warm", ...; empty if `text` is all that was asked for.
  std::string text;     // Help or the version.
  Strings operands;
  Strings required_capabilities;
  std::string report_file;
  std::string config_file;
  Layer flags;
};

// `arguments` leaves out the program's name. Throws UsageError.
CommandLine parse_command_line(const Strings& arguments);

}  // namespace archreg
