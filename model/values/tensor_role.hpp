// What a tensor may rightly hold, as far as its name and shape show.
#pragma once

#include "model/values/kernels.hpp"
#include "model/values/stored_tensor.hpp"

namespace archreg {

// Each but the first may have whole rows of zeros, and no zeros that begin or end inside a row.
enum class TensorRole {
  unconstrained,    // A bias, a mask, a zero point or a buffer.
  may_start_blank,  // It may be all zeros, as a norm, a gate or a fresh LoRA half is.
  expert,           // So may this, though not most of a file's at once.
  table,            // Embeddings and heads have many rows that are padding, or were never trained.
  matrix,
};

TensorRole role_of(const StoredTensor& tensor);

// The bytes that pruning or padding would zero together; 0 for a matrix that was flattened.
std::uint64_t row_bytes(const StoredTensor& tensor);

// Leaves out the infinities that such a tensor is meant to have.
NonFinite without_rightful(NonFinite found, const StoredTensor& tensor);

}  // namespace archreg
