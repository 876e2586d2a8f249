#pragma once

#include "cli/text/checked_model.hpp"
#include "support/terminal.hpp"

namespace archreg {

// The verdict of an answer or of one of its results, in a few words.
Span verdict_words(const Json& holder);

// False for the result of an engine that does not read the model's format.
bool is_asked(const Json& result);

// The answer of `check` for the model that the user called `name`. Capabilities and evidence are
// left out of a rehearsed verdict unless it is to be verbose.
void print_verdict(Terminal& out, const Json& answer, const std::string& name, bool is_verbose);

// Whether print_verdict names the model. It does not where the answer rests on the architecture.
bool is_told_under_name(const Json& answer, bool is_verbose);

// Those that need explaining in full, and then a table of models against engines.
void print_verdicts(Terminal& out, const CheckedModels& models, bool is_verbose);

}  // namespace archreg
