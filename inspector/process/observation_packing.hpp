#pragma once

#include "inspector/process/observation.hpp"
#include "support/packing.hpp"

namespace archreg {

ARCHREG_PACKED(Frame, it.object, it.offset, it.function, it.function_offset)
ARCHREG_PACKED(ThreadStack, it.name, it.frames)

}  // namespace archreg
