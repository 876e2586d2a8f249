#pragma once

#include "diagnosis/protocol/observation.hpp"
#include "support/packing.hpp"

namespace archreg {

ARCHREG_PACKED(Frame, Field{1, it.object}, Field{2, it.offset}, Field{3, it.function},
               Field{4, it.function_offset})
ARCHREG_PACKED(ThreadStack, Field{1, it.name}, Field{2, it.frames})

}  // namespace archreg
