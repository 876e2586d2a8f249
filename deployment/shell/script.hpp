#pragma once

#include "deployment/survey.hpp"

namespace archreg::shell {

struct Script {
  std::string text;
  TextOrigin origin;
  std::string path;                  // Its $0.
  std::optional<Strings> arguments;  // Without these, it is taken to be given none.
  bool is_bash = true;
};

// Follows a script as far as its own text decides, and reads each command that it may start.
// Nothing is run.
void read_script(Survey& survey, const Script& script, Site site);

}  // namespace archreg::shell
