#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/model_file.hpp"
#include "model/values/encoding.hpp"

namespace archreg {

// Bytes of a file, up to but not including `end`.
struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
  auto operator<=>(const ByteRange&) const = default;
};

struct StoredTensor {
  std::string name;
  std::string type;                  // As its file's format names it.
  std::vector<std::uint64_t> shape;  // The innermost dimension is last.
  ByteRange bytes;
  Encoding encoding;
};

// These are in the order of the file. None is empty, and no two overlap.
using StoredTensors = std::vector<StoredTensor>;

// The tensors of a GGUF or a safetensors file. Throws ModelProblem if it is broken, and Error if
// archreg cannot read all of its values.
StoredTensors tensors_of(const ModelFile& file);

// Those that have a byte in `range`.
std::span<const StoredTensor> tensors_in(const StoredTensors& tensors, ByteRange range);

}  // namespace archreg
