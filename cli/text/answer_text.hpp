#pragma once

#include "support/terminal.hpp"

namespace archreg {

void print_answer(Terminal& out, const Json& answer, bool is_verbose);
void print_list(Terminal& out, const Json& list);
void print_inspection(Terminal& out, const Json& inspection);

// Parts of a list, or of any document with its "plugins" and "failures".
void print_plugins(Terminal& out, const Json& document);
enum class Detail { conclusions, evidence };
void print_failures(Terminal& out, const Json& document, Detail detail);

}  // namespace archreg
