#pragma once

#include "support/terminal.hpp"

namespace archreg {

// The answer of `fit`: for each engine a table to choose from, and then the commands.
void print_plans(Terminal& out, const Json& answer, const std::string& name);

}  // namespace archreg
