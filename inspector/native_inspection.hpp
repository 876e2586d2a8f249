#pragma once

#include "inspector/inspection.hpp"
#include "inspector/workbench.hpp"

namespace archreg {

// Inspects a shared object, or an engine's library through its adapter, in the native worker.
Inspection inspect_native(const Plugin& plugin, const Workbench& bench);

}  // namespace archreg
