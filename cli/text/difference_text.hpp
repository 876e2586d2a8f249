#pragma once

#include "support/terminal.hpp"

namespace archreg {

void print_difference(Terminal& out, const Json& difference);

}  // namespace archreg
