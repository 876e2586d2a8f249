#include <gmock/gmock.h>

#include <random>

#include "model/values/kernels.hpp"
#include "model/values/zero_finder.hpp"

namespace archreg {
namespace {

// A float as its specification describes it, with none of the product's masks.
struct FloatSpec {
  enum class Specials { ieee, all_ones, negative_zero, unsigned_all_ones };
  unsigned bytes = 0;
  unsigned exponent_bits = 0;
  Specials specials = Specials::ieee;

  void tally(std::uint64_t bits, NonFinite& found) const {
    const unsigned fraction_bits = bytes * 8 - 1 - exponent_bits;
    const std::uint64_t fraction = bits % (1ULL << fraction_bits);
    const std::uint64_t exponent = (bits >> fraction_bits) % (1ULL << exponent_bits);
    const bool is_negative = bits >> (bytes * 8 - 1) != 0;
    const bool is_highest = exponent + 1 == 1ULL << exponent_bits;
    if (specials == Specials::ieee && is_highest && fraction == 0) {
      ++(is_negative ? found.negative_infinities : found.positive_infinities);
    } else if (specials == Specials::ieee            ? is_highest
               : specials == Specials::all_ones      ? is_highest && fraction == 7
               : specials == Specials::negative_zero ? is_negative && exponent + fraction == 0
                                                     : bits == 255) {
      ++found.nans;
    }
  }
};

struct BlockSpec {
  std::string name;
  Encoding encoding;
  FloatSpec each;
  std::vector<unsigned> offsets{0};
  std::endian order = std::endian::little;
  bool is_scattered = false;  // As IQ1_M's scale is.

  std::uint64_t word(std::string_view bytes) const {
    std::uint64_t value = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      const char byte = bytes[order == std::endian::big ? index : bytes.size() - 1 - index];
      value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
  }

  NonFinite count(std::string_view blocks) const {
    NonFinite found;
    for (std::size_t block = 0; block < blocks.size(); block += encoding.block_bytes) {
      for (const unsigned offset : offsets) {
        std::uint64_t bits = is_scattered ? 0 : word(blocks.substr(block + offset, each.bytes));
        for (unsigned nibble = 0; is_scattered && nibble < 4; ++nibble)
          bits |= word(blocks.substr(block + offset + 2 * nibble, 2)) >> 12 << 4 * nibble;
        each.tally(bits, found);
      }
    }
    return found;
  }
};

std::vector<BlockSpec> block_specs() {
  using enum FloatSpec::Specials;
  const FloatSpec half{2, 5};
  const FloatSpec single{4, 8};
  const FloatSpec power{1, 7, unsigned_all_ones};
  std::vector<BlockSpec> specs;
  const auto add = [&](const char* name, FloatSpec each, std::vector<unsigned> offsets = {0}) {
    specs.push_back({name, safetensors_encoding(name).value(), each, std::move(offsets)});
  };
  add("F64", {8, 11});
  add("F32", single);
  add("C64", single, {0, 4});
  add("F16", half);
  add("BF16", {2, 8});
  add("F8_E5M2", {1, 5});
  add("F8_E4M3", {1, 4, all_ones});
  add("F8_E4M3FNUZ", {1, 4, negative_zero});
  add("F8_E5M2FNUZ", {1, 5, negative_zero});
  add("F8_E8M0", power);
  add("I32", {}, {});
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    const auto add_ggml = [&](const char* name, unsigned type, FloatSpec each,
                              std::vector<unsigned> offsets) {
      specs.push_back({name, ggml_encoding(type, order).value(), each, std::move(offsets), order});
    };
    add_ggml("ggml's F32", 0, single, {0});
    add_ggml("ggml's F64", 28, {8, 11}, {0});
    add_ggml("ggml's BF16", 30, {2, 8}, {0});
    add_ggml("Q4_0", 2, half, {0});
    add_ggml("Q2_K", 10, half, {80, 82});
    add_ggml("Q6_K", 14, half, {208});
    add_ggml("Q8_K", 15, single, {0});
    add_ggml("MXFP4", 39, power, {0});
    add_ggml("IQ1_M", 29, half, {48});
    specs.back().is_scattered = true;
  }
  return specs;
}

// Infinities of the wide types would never come up among uniform bytes.
std::string telling_bytes_of(std::size_t size, std::mt19937& random) {
  constexpr std::string_view telling{"\0\0\0\0\0\0\x7f\xff\x80\xf0\x7c\xfc\xc0\x70", 14};
  const bool is_uniform = random() % 2 == 0;
  std::string bytes(size, '\0');
  for (char& byte : bytes)
    byte = is_uniform ? static_cast<char>(random()) : telling[random() % telling.size()];
  return bytes;
}

TEST(ValueKernels, EachCountsAsTheSpecificationsSayAtAnyLengthAndAlignment) {
  std::mt19937 random(22);
  for (const BlockSpec& spec : block_specs()) {
    NonFinite all;
    for (int round = 0; round < 24; ++round) {
      const std::size_t shift = random() % 64;
      const std::size_t size = random() % (round % 2 == 0 ? 300 : 40'000);
      const std::string bytes =
          telling_bytes_of(shift + size - size % spec.encoding.block_bytes, random);
      const std::string_view blocks = std::string_view(bytes).substr(shift);
      const NonFinite expected = spec.count(blocks);
      all += expected;
      for (const Kernel& kernel : usable_kernels()) {
        ASSERT_EQ(NonFiniteCounter(spec.encoding, kernel).count(blocks), expected)
            << spec.name << " with " << kernel.name << " in round " << round;
      }
    }
    EXPECT_EQ(all.any(), !spec.offsets.empty()) << spec.name;
  }
}

TEST(ValueKernels, NoLaneOverflowsWhereEveryValueIsNaN) {
  for (const BlockSpec& spec : block_specs()) {
    const std::string bytes(spec.encoding.block_bytes * (40'000 / spec.encoding.block_bytes),
                            spec.name.ends_with("FNUZ") ? '\x80' : '\xff');
    for (const Kernel& kernel : usable_kernels()) {
      EXPECT_EQ(NonFiniteCounter(spec.encoding, kernel).count(bytes).nans,
                bytes.size() / spec.encoding.block_bytes * spec.offsets.size())
          << spec.name << " with " << kernel.name;
    }
  }
}

TEST(ValueKernels, ATypeThatIsRetiredOrNewHasNoEncoding) {
  EXPECT_FALSE(safetensors_encoding("F8_E3M4"));
  for (const unsigned type : {4U, 31U, 43U, 1000U})
    EXPECT_FALSE(ggml_encoding(type, std::endian::little)) << type;
}

TEST(ZeroFinder, FindsWhatAPlainSearchDoesHoweverTheBytesAreCut) {
  std::mt19937 random(22);
  for (int round = 0; round < 300; ++round) {
    std::string bytes;
    for (auto runs = 1 + random() % 12; runs > 0; --runs) {
      const std::array<std::size_t, 3> sizes{1 + random() % 40, shortest_stretch - 2 + random() % 4,
                                             1 + random() % 9000};
      bytes.append(sizes.at(random() % sizes.size()), random() % 2 == 0 ? '\0' : '\1');
    }
    const ByteRange part{1000, 1000 + bytes.size()};
    std::vector<ByteRange> expected;
    for (std::size_t end = 0, begin = 0; (begin = bytes.find('\0', end)) != std::string::npos;) {
      end = std::min(bytes.find('\1', begin), bytes.size());
      if (end - begin >= shortest_stretch || begin == 0 || end == bytes.size())
        expected.push_back({part.begin + begin, part.begin + end});
    }
    std::vector<ByteRange> found;
    ZeroFinder finder(part, [&](ByteRange stretch) { found.push_back(stretch); });
    for (std::string_view rest = bytes; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + random() % 12'000);
      finder.add(piece);
      rest.remove_prefix(piece.size());
    }
    ASSERT_EQ(found, expected) << "round " << round;
  }
}

}  // namespace
}  // namespace archreg
