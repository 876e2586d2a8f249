#pragma once

#include "tools/text/terminal.hpp"

namespace archreg {

// The evidence as an indented table.
void print_evidence(Terminal& out, const Json& diagnosis);

// Cause and remedy. They come last, because the last lines are the ones that people read.
void print_conclusion(Terminal& out, const Json& diagnosis);

}  // namespace archreg
