#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/model_file.hpp"

namespace archreg {

struct GgufHeader {
  bool is_big_endian = false;
  std::map<std::string, std::string> texts;      // Of the keys under "general." and "adapter.".
  std::map<std::string, std::uint64_t> numbers;  // Of those, "split." and the context's length.
  std::string repeated_key;
  std::uint64_t tensor_count = 0;
  std::uint64_t size = 0;  // Of the header, or of as much of it as could be read.
  std::uint64_t data_start = 0;

  // Where the last tensor ends, or the header if there is none; then the same with its padding.
  std::uint64_t end = 0;
  std::uint64_t padded_end = 0;
};

struct GgufTensor {
  std::string name;
  std::vector<std::uint64_t> dimensions;  // The innermost is first.
  std::uint32_t type = 0;
  std::uint64_t offset = 0;  // From the header's `data_start`.
  std::uint64_t bytes = 0;
};

// Both are 0 for a type that is retired, or newer than this archreg.
struct GgmlBlock {
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
};
GgmlBlock ggml_block(std::uint32_t type);

// Fills `header` as it goes, in constant memory. Throws ModelProblem.
using GgufTensorHandler = std::function<void(const GgufTensor& tensor)>;
void read_gguf_header(const ModelFile& file, GgufHeader& header,
                      const GgufTensorHandler& take = {});

}  // namespace archreg
