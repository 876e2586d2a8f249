#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace archreg {

// A stretch of a file, most of which is left out.
struct FilePiece {
  std::uint64_t offset = 0;
  std::string bytes;
};
using FilePieces = std::vector<FilePiece>;

inline std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
    value = value << 8 | static_cast<unsigned char>(*byte);
  }
  return value;
}

}  // namespace archreg
