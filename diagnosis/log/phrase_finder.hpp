#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "support/strings.hpp"

namespace archreg {

// Tells whether a line holds any of some phrases, in any case. Every byte of a log passes through
// here, so it looks at every second byte only, and no step waits for the one before, as the steps
// of a regular expression's automaton must.
class PhraseFinder {
 public:
  explicit PhraseFinder(Strings phrases);  // Each has at least five bytes.
  bool is_in(std::string_view line) const;

 private:
  // Four bytes of a phrase, from its first or its second.
  struct Probe {
    std::uint32_t bytes;
    std::size_t phrase;
    std::size_t offset;
  };
  bool confirms(std::string_view line, std::size_t at, std::uint32_t bytes) const;

  Strings phrases_;
  std::vector<Probe> probes_;  // By their bytes.
  std::array<bool, 1 << 14> may_be_probe_{};
};

}  // namespace archreg
