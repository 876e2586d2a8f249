#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/protocol/observation.hpp"

namespace archreg {

// The files in the text of /proc/PID/maps.
class MemoryMap {
 public:
  explicit MemoryMap(std::string_view text);

  Strings code_files() const;
  Frame locate(std::uint64_t address) const;  // Object and offset only.

 private:
  struct Region {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t file_offset;
    bool is_code;
    std::string path;
  };
  std::vector<Region> regions_;
};

}  // namespace archreg
