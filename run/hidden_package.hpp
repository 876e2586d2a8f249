#pragma once

#include "diagnosis/evidence.hpp"

namespace archreg {

// The Python that a process is, by the name that it was started under; empty if it is none.
std::string interpreter_of_process(const Ending& process, const Environment& environment);

// If the exception is about a package of which the process found a copy in its own folder or on
// PYTHONPATH, before the installed one, this notes both in the footprint.
void note_hidden_package(Evidence& evidence, const Environment& environment);

}  // namespace archreg
