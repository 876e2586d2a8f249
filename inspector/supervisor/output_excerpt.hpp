#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/strings.hpp"

namespace archreg {

// The head and the tail of a stream of any length.
class OutputExcerpt {
 public:
  void append(std::string_view bytes);

  // A stream that has to be cut is masked first, with the secrets of the writer's environment.
  std::string text(const Strings& environment = {}) const;

  static constexpr std::size_t head_size = 4 << 10;
  static constexpr std::size_t tail_size = 12 << 10;

 private:
  // This much more is kept beyond each cut, so that a secret across the cut is still whole.
  static constexpr std::size_t margin = 16 << 10;

  std::string head_;
  std::string tail_;
  std::uint64_t total_ = 0;
};

}  // namespace archreg
