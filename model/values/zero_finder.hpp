#pragma once

#include <functional>

#include "model/values/stored_tensor.hpp"

namespace archreg {

// Fewer zero bytes than this in a row say nothing. It is a disk's sector.
inline constexpr std::uint64_t shortest_stretch = 512;

// Finds the stretches of zero bytes in one part of a file, which it is given in pieces, in order.
class ZeroFinder {
 public:
  // `take` gets each stretch that is long enough, and those at the part's two ends however short,
  // since they may go on in its neighbours.
  ZeroFinder(ByteRange part, std::function<void(ByteRange)> take)
      : part_(part), take_(std::move(take)), position_(part.begin), zeros_from_(part.begin) {}

  void add(std::string_view piece);

 private:
  void report(ByteRange stretch) const;

  ByteRange part_;
  std::function<void(ByteRange)> take_;
  std::uint64_t position_;
  std::uint64_t zeros_from_;  // All is zero from here to `position_`.
};

}  // namespace archreg
