#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace archreg {

// The head and the tail of a stream of any length.
class OutputExcerpt {
 public:
  void append(std::string_view bytes);
  std::string text() const;

  static constexpr std::size_t head_size = 4 << 10;
  static constexpr std::size_t tail_size = 12 << 10;

 private:
  std::string head_;
  std::string tail_;
  std::uint64_t total_ = 0;
};

}  // namespace archreg
