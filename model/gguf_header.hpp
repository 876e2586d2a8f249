#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/model_file.hpp"

namespace archreg {

struct GgufHeader {
  bool is_big_endian = false;
  std::map<std::string, std::string> texts;      // Of the keys under "general." and "adapter.".
  std::map<std::string, std::uint64_t> numbers;  // Of those, and under "split.".
  std::string repeated_key;
  std::uint64_t tensor_count = 0;
  std::uint64_t size = 0;  // Of the header, or of as much of it as could be read.

  // Where the last tensor ends, or the header if there is none; then the same with its padding.
  std::uint64_t end = 0;
  std::uint64_t padded_end = 0;
};

// Fills `header` as it goes, in constant memory. Throws ModelProblem.
void read_gguf_header(const ModelFile& file, GgufHeader& header);

}  // namespace archreg
