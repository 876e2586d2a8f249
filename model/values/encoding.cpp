#include "model/values/encoding.hpp"

#include <algorithm>
#include <array>

#include "model/gguf_header.hpp"

namespace archreg {
namespace {

constexpr FloatFormat ieee_format(unsigned bytes, unsigned exponent_bits) {
  const std::uint64_t sign = 1ULL << (bytes * 8 - 1);
  const std::uint64_t exponent = sign - (sign >> exponent_bits);
  return {bytes, exponent, exponent, sign | (sign - 1), sign};
}

constexpr FloatFormat f64 = ieee_format(8, 11);
constexpr FloatFormat f32 = ieee_format(4, 8);
constexpr FloatFormat f16 = ieee_format(2, 5);
constexpr FloatFormat bf16 = ieee_format(2, 8);
constexpr FloatFormat e5m2 = ieee_format(1, 5);
constexpr FloatFormat e4m3{1, 0x7f, 0x7f};
constexpr FloatFormat fnuz{1, 0xff, 0x80};  // Its one NaN is where negative zero would be.
constexpr FloatFormat e8m0{1, 0xff, 0xff};
// An F16 whose nibbles lead four 16-bit words, the lowest first.
constexpr FloatFormat scattered_f16{8, 0x7000'c000'0000'0000, 0x7000'c000'0000'0000,
                                    0xf000'f000'f000'f000, 0x8000'0000'0000'0000};

constexpr Encoding plain(FloatFormat format, unsigned count = 1) {
  return {.block_bytes = format.bytes * count, .floats = count, .format = format};
}

constexpr Encoding without_floats(unsigned bytes) { return {.block_bytes = bytes}; }

// Each pattern of F4 and F6 is a number.
constexpr std::array<std::pair<std::string_view, Encoding>, 22> safetensors_types{
    {{"F64", plain(f64)},
     {"F32", plain(f32)},
     {"C64", plain(f32, 2)},
     {"F16", plain(f16)},
     {"BF16", plain(bf16)},
     {"F8_E5M2", plain(e5m2)},
     {"F8_E4M3", plain(e4m3)},
     {"F8_E5M2FNUZ", plain(fnuz)},
     {"F8_E4M3FNUZ", plain(fnuz)},
     {"F8_E8M0", plain(e8m0)},
     {"F6_E2M3", without_floats(1)},
     {"F6_E3M2", without_floats(1)},
     {"F4", without_floats(1)},
     {"BOOL", without_floats(1)},
     {"U8", without_floats(1)},
     {"I8", without_floats(1)},
     {"U16", without_floats(2)},
     {"I16", without_floats(2)},
     {"U32", without_floats(4)},
     {"I32", without_floats(4)},
     {"U64", without_floats(8)},
     {"I64", without_floats(8)}}};

struct GgmlFloats {
  std::uint32_t type = 0;
  unsigned first = 0;
  unsigned count = 1;
  FloatFormat format = f16;
};

// A type that is not listed has one F16 scale at the start of its block.
constexpr std::array<GgmlFloats, 20> unusual_ggml_types{{
    {0, 0, 1, f32},              // F32
    {3, 0, 2},                   // Q4_1
    {7, 0, 2},                   // Q5_1
    {10, 80, 2},                 // Q2_K
    {11, 108},                   // Q3_K
    {12, 0, 2},                  // Q4_K
    {13, 0, 2},                  // Q5_K
    {14, 208},                   // Q6_K
    {15, 0, 1, f32},             // Q8_K
    {24, 0, 0},                  // I8
    {25, 0, 0},                  // I16
    {26, 0, 0},                  // I32
    {27, 0, 0},                  // I64
    {28, 0, 1, f64},             // F64
    {29, 48, 1, scattered_f16},  // IQ1_M
    {30, 0, 1, bf16},            // BF16
    {34, 52},                    // TQ1_0
    {35, 64},                    // TQ2_0
    {39, 0, 1, e8m0},            // MXFP4
    {40, 0, 0},                  // NVFP4, whose one pattern of NaN is read as 0
}};
// So a type that the header's reader learns is not read until its layout is known here.
constexpr std::uint32_t newest_ggml_type = 42;

FloatFormat in_byte_order(FloatFormat format, std::endian order) {
  if (order == std::endian::native) return format;
  const unsigned word_bytes = format == scattered_f16 ? 2 : format.bytes;
  for (std::uint64_t* bits : {&format.mask, &format.special, &format.own_bits, &format.sign}) {
    std::uint64_t swapped = 0;
    for (unsigned byte = 0; byte < format.bytes; ++byte)
      swapped |= (*bits >> 8 * byte & 0xff) << 8 * (byte ^ (word_bytes - 1));
    *bits = swapped;
  }
  return format;
}

}  // namespace

std::optional<Encoding> safetensors_encoding(std::string_view dtype) {
  for (auto [name, encoding] : safetensors_types) {
    if (name != dtype) continue;
    encoding.format = in_byte_order(encoding.format, std::endian::little);
    return encoding;
  }
  return std::nullopt;
}

std::optional<Encoding> ggml_encoding(std::uint32_t type, std::endian order) {
  const GgmlBlock block = ggml_block(type);
  if (block.elements == 0 || type > newest_ggml_type) return std::nullopt;
  const auto* unusual = std::ranges::find(unusual_ggml_types, type, &GgmlFloats::type);
  const GgmlFloats floats = unusual != unusual_ggml_types.end() ? *unusual : GgmlFloats{};
  return Encoding{.block_bytes = static_cast<unsigned>(block.bytes),
                  .first_float = floats.first,
                  .floats = floats.count,
                  .format = in_byte_order(floats.format, order),
                  .is_quantized = block.elements > 1};
}

}  // namespace archreg
