#pragma once

#include "tools/text/terminal.hpp"

namespace archreg {

// The answer of `check` for the model that the user called `name`. Capabilities and evidence are
// left out of a rehearsed verdict unless it is to be verbose.
void print_verdict(Terminal& out, const Json& verdict, const std::string& name, bool is_verbose);

}  // namespace archreg
