#pragma once

#include "diagnosis/diagnosis.hpp"

namespace archreg {

// A weights_mismatch that names the tensors at fault, and how a checkpoint comes to be that way.
// `tensors` is not empty.
Diagnosis tell_tensor_story(const std::vector<TensorFault>& tensors);

}  // namespace archreg
