#include "model/values/kernels.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <vector>

namespace archreg {
namespace {

constexpr std::size_t widest_vector = 64;
// A lane of one byte can count 255 matches, and the narrowest vector has 16 such lanes.
constexpr std::size_t usual_selector_bytes = 255 * 16;

// One loop serves every type and instruction set: it is compiled anew inside each kernel.
template <typename Lane, std::size_t vector_bytes>
[[gnu::always_inline]] inline std::uint64_t count_lanes(const LaneQuery& query) {
  using Vector [[gnu::vector_size(vector_bytes)]] = Lane;
  const auto mask = static_cast<Lane>(query.mask);
  const auto wanted = static_cast<Lane>(query.wanted);
  const char* const selector = query.selector.data();
  std::uint64_t total = 0;
  for (std::size_t start = 0; start < query.bytes.size(); start += query.selector.size()) {
    const char* const bytes = query.bytes.data() + start;
    const std::size_t size = std::min(query.selector.size(), query.bytes.size() - start);
    std::size_t at = 0;
    Vector counts{};
#pragma GCC unroll 4
    for (; at + vector_bytes <= size; at += vector_bytes) {
      Vector values;
      Vector selected;
      std::memcpy(&values, bytes + at, vector_bytes);
      std::memcpy(&selected, selector + at, vector_bytes);
      counts -= reinterpret_cast<Vector>((values & selected & mask) == wanted);  // A match is -1.
    }
    std::array<Lane, vector_bytes / sizeof(Lane)> lanes;
    std::memcpy(lanes.data(), &counts, vector_bytes);
    if (constexpr decltype(lanes) none{}; std::memcmp(&lanes, &none, vector_bytes) != 0)
      total = std::accumulate(lanes.begin(), lanes.end(), total);
    for (; at + sizeof(Lane) <= size; at += sizeof(Lane)) {
      Lane value = 0;
      std::memcpy(&value, bytes + at, sizeof value);
      if (selector[at] != 0 && (value & mask) == wanted) ++total;
    }
  }
  return total;
}

template <std::size_t vector_bytes>
[[gnu::always_inline]] inline std::uint64_t count_with_vectors(const LaneQuery& query) {
  switch (query.lane_bytes) {
    case 1:
      return count_lanes<std::uint8_t, vector_bytes>(query);
    case 2:
      return count_lanes<std::uint16_t, vector_bytes>(query);
    case 4:
      return count_lanes<std::uint32_t, vector_bytes>(query);
    default:
      return count_lanes<std::uint64_t, vector_bytes>(query);
  }
}

// This is SSE2 on x86-64 and NEON on aarch64, which every such CPU has.
std::uint64_t count_with_baseline(const LaneQuery& query) { return count_with_vectors<16>(query); }

#if defined(__x86_64__)
[[gnu::target("avx2")]] std::uint64_t count_with_avx2(const LaneQuery& query) {
  return count_with_vectors<32>(query);
}

[[gnu::target("avx512bw,avx512dq")]] std::uint64_t count_with_avx512(const LaneQuery& query) {
  return count_with_vectors<widest_vector>(query);
}
#endif

}  // namespace

NonFinite& NonFinite::operator+=(const NonFinite& other) {
  nans += other.nans;
  positive_infinities += other.positive_infinities;
  negative_infinities += other.negative_infinities;
  return *this;
}

std::span<const Kernel> usable_kernels() {
  static const std::vector<Kernel> kernels = [] {
    std::vector<Kernel> usable;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
      usable.push_back({"avx512", count_with_avx512});
    if (__builtin_cpu_supports("avx2")) usable.push_back({"avx2", count_with_avx2});
#endif
    usable.push_back({"baseline", count_with_baseline});
    return usable;
  }();
  return kernels;
}

NonFiniteCounter::NonFiniteCounter(const Encoding& encoding, Kernel kernel)
    : format_(encoding.format), kernel_(kernel) {
  if (encoding.floats == 0) return;
  // It must end where both a block and a vector do.
  const std::size_t period = std::lcm<std::size_t>(encoding.block_bytes, widest_vector);
  selector_.resize(period * std::max<std::size_t>(1, usual_selector_bytes / period));
  for (std::size_t block = 0; block < selector_.size(); block += encoding.block_bytes)
    std::memset(&selector_[block + encoding.first_float], 0xff, encoding.floats * format_.bytes);
}

NonFinite NonFiniteCounter::count(std::string_view blocks) const {
  if (selector_.empty()) return {};
  const auto matches = [&](std::uint64_t mask, std::uint64_t wanted) {
    return kernel_.count({blocks, selector_, format_.bytes, mask, wanted});
  };
  NonFinite found{.nans = matches(format_.mask, format_.special)};
  if (found.nans == 0 || format_.own_bits == 0) return found;
  found.positive_infinities = matches(format_.own_bits, format_.special);
  found.negative_infinities = matches(format_.own_bits, format_.special | format_.sign);
  found.nans -= found.infinities();
  return found;
}

}  // namespace archreg
