#pragma once

#include "diagnosis/cause.hpp"
#include "support/terminal.hpp"

namespace archreg {

// This gives nothing for a null diagnosis, or for a cause that only a later archreg has.
std::optional<Cause> cause_of(const Json& diagnosis);

// The evidence as an indented table.
void print_evidence(Terminal& out, const Json& diagnosis);

// Cause and remedy. They come last, because the last lines are the ones that people read.
void print_conclusion(Terminal& out, const Json& diagnosis);

}  // namespace archreg
