// Where the floats lie among a tensor's bytes, and which of their bit patterns are no number.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace archreg {

// A float is NaN or infinite if `(bits & mask) == special`.
struct FloatFormat {
  unsigned bytes = 0;
  std::uint64_t mask = 0;
  std::uint64_t special = 0;
  // It is infinite if `bits & own_bits` is `special`, with or without the `sign`. Both are 0 for a
  // format that has no infinity.
  std::uint64_t own_bits = 0;
  std::uint64_t sign = 0;

  auto operator<=>(const FloatFormat&) const = default;
};

// A tensor is a run of blocks. That of a plain type is one element.
struct Encoding {
  unsigned block_bytes = 1;
  // The `floats` of each block lie side by side from `first_float`. They are scales if the block is
  // quantized. An integer has none.
  unsigned first_float = 0;
  unsigned floats = 0;
  FloatFormat format;  // As this host loads it from the file.
  bool is_quantized = false;

  auto operator<=>(const Encoding&) const = default;
};

inline constexpr unsigned largest_block_bytes = 512;

// These two give nothing for a type that archreg does not know.
std::optional<Encoding> safetensors_encoding(std::string_view dtype);
std::optional<Encoding> ggml_encoding(std::uint32_t type, std::endian order);

}  // namespace archreg
