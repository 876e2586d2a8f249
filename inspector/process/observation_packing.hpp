#pragma once

#include "inspector/process/observation.hpp"
#include "support/packing.hpp"

namespace archreg {

ARCHREG_PACKED(Frame, object, offset, function, function_offset)
ARCHREG_PACKED(ThreadStack, name, frames)

}  // namespace archreg
