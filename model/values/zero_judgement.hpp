// Whether a stretch of zeros belongs in a model. Training, pruning and padding leave zeros in whole
// rows and tensors. A download knows nothing of those, and stops anywhere.
#pragma once

#include "model/values/stored_tensor.hpp"

namespace archreg {

enum class Zeros {
  rightful,
  blank_matrix,  // They keep to rows and tensors, but leave little or nothing of a weight matrix.
  gap,           // A download left them in the middle of the file,
  tail,          // or at its end.
};

// `stretch` lies within the file's data, and cannot be made longer. `file` is read only beside it.
Zeros judge_zeros(ByteRange stretch, const StoredTensors& tensors, const ModelFile& file);

// The tensors to name for a stretch that is not rightful. There is one at least.
std::span<const StoredTensor> tensors_damaged_by(ByteRange stretch, Zeros kind,
                                                 const StoredTensors& tensors);

}  // namespace archreg
