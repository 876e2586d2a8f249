// Counts NaNs and infinities, with the widest vector instructions that this CPU has.
#pragma once

#include <span>
#include <string>

#include "model/values/encoding.hpp"

namespace archreg {

struct NonFinite {
  std::uint64_t nans = 0;
  std::uint64_t positive_infinities = 0;
  std::uint64_t negative_infinities = 0;

  std::uint64_t infinities() const { return positive_infinities + negative_infinities; }
  bool any() const { return nans + infinities() > 0; }
  NonFinite& operator+=(const NonFinite& other);
  bool operator==(const NonFinite&) const = default;
};

// Asks how many lanes of `bytes` equal `wanted`, once only the bits of `mask` are kept.
struct LaneQuery {
  std::string_view bytes;
  std::string_view selector;  // This repeats along the bytes. A lane counts where it is all ones.
  unsigned lane_bytes = 1;
  std::uint64_t mask = 0;
  std::uint64_t wanted = 0;  // Never 0.
};

struct Kernel {
  std::string_view name;
  std::uint64_t (*count)(const LaneQuery& query);
};

// Those that this CPU can run. The widest is first.
std::span<const Kernel> usable_kernels();

// Any number of threads may share one.
class NonFiniteCounter {
 public:
  explicit NonFiniteCounter(const Encoding& encoding, Kernel kernel = usable_kernels().front());

  // `blocks` are whole, and may have any alignment.
  NonFinite count(std::string_view blocks) const;

 private:
  FloatFormat format_;
  Kernel kernel_;
  std::string selector_;  // Empty if the blocks hold no floats.
};

}  // namespace archreg
