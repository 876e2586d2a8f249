#pragma once

#include "diagnosis/log/traceback.hpp"
#include "diagnosis/protocol/reply.hpp"

namespace archreg {

// What a worker would have told of `deciding`, as far as the printed text shows it.
PythonException facts_about(const PrintedException& deciding, const Traceback& traceback);

}  // namespace archreg
