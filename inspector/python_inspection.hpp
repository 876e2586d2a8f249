#pragma once

#include "inspector/inspection.hpp"
#include "inspector/workbench.hpp"

namespace archreg {

// Inspects these architectures of an engine, or all that it lists if there are none, in the
// engine's own interpreter.
Inspection inspect_python(const Plugin& plugin, const Strings& names, const Workbench& bench);

}  // namespace archreg
