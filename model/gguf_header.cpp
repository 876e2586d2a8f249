#include "model/gguf_header.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <unordered_set>

#include "model/problem.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t largest_gguf_header = 256 << 20;
constexpr std::uint64_t most_keys = 1 << 16;
constexpr std::uint64_t longest_key = 65535;
constexpr std::uint64_t most_tensors = 1 << 20;
constexpr std::uint64_t most_items = 1 << 26;
constexpr std::uint64_t most_dimensions = 8;
constexpr std::uint64_t deepest_array = 8;
constexpr std::uint64_t largest_extent = 1ULL << 50;  // Leaves room for sums and products.
constexpr std::uint64_t longest_kept_text = 1024;

constexpr std::uint64_t string_type = 8;
constexpr std::uint64_t array_type = 9;
constexpr std::array<unsigned, 13> scalar_sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

// By ggml type.
constexpr std::array<GgmlBlock, 43> blocks{
    {{1, 4},    {1, 2},    {32, 18},  {32, 20},   {},         {},         {32, 22},   {32, 24},
     {32, 34},  {32, 36},  {256, 84}, {256, 110}, {256, 144}, {256, 176}, {256, 210}, {256, 292},
     {256, 66}, {256, 74}, {256, 98}, {256, 50},  {32, 18},   {256, 110}, {256, 82},  {256, 136},
     {1, 1},    {1, 2},    {1, 4},    {1, 8},     {1, 8},     {256, 56},  {1, 2},     {},
     {},        {},        {256, 54}, {256, 66},  {},         {},         {},         {32, 17},
     {64, 36},  {128, 18}, {64, 18}}};

class GgufParser {
 public:
  GgufParser(const ModelFile& file, GgufHeader& header) : file_(file), header_(header) {}

  void parse(const GgufTensorHandler& take_tensor) {
    read_version();
    header_.tensor_count = bounded(8, "a count of tensors", most_tensors);
    for (auto left = bounded(8, "a count of keys", most_keys); left > 0; --left) read_pair();
    std::uint64_t data_size = 0;
    for (auto left = header_.tensor_count; left > 0; --left) {
      const GgufTensor tensor = read_tensor();
      data_size = std::max(data_size, tensor.offset + tensor.bytes);
      if (take_tensor) take_tensor(tensor);
    }
    const auto stated = header_.numbers.find("general.alignment");
    const std::uint64_t alignment = stated != header_.numbers.end() ? stated->second : 32;
    if (!std::has_single_bit(alignment) || alignment > largest_extent) {
      throw_invalid(file_.path(), fmt::format("has an alignment of {}, no power of 2", alignment));
    }
    const auto padded = [&](std::uint64_t size) { return (size + alignment - 1) & -alignment; };
    header_.data_start = padded(position_);
    header_.end = data_size > 0 ? header_.data_start + data_size : position_;
    header_.padded_end = padded(header_.end);
  }

 private:
  void skip(std::uint64_t count) {
    position_ += count;
    if (position_ > largest_gguf_header) {
      throw_over_limit(file_.path(), "a header size in bytes", position_, largest_gguf_header);
    }
    header_.size = position_;
    if (position_ > file_.size()) file_.throw_truncated(position_);
  }

  std::string_view take(std::uint64_t count) {
    const std::uint64_t start = position_;
    skip(count);
    if (position_ > window_start_ + window_.size()) {
      window_ = file_.read(start, std::max<std::uint64_t>(count, 64 << 10));
      window_start_ = start;
    }
    return std::string_view(window_).substr(start - window_start_, count);
  }

  std::uint64_t number(unsigned size) {
    const std::string_view bytes = take(size);
    std::uint64_t value = 0;
    for (unsigned index = 0; index < size; ++index) {
      const char byte = bytes[header_.is_big_endian ? index : size - 1 - index];
      value = value << 8 | static_cast<unsigned char>(byte);
    }
    return value;
  }

  std::uint64_t bounded(unsigned size, std::string_view what, std::uint64_t limit) {
    const std::uint64_t value = number(size);
    if (value > limit) throw_over_limit(file_.path(), what, value, limit);
    return value;
  }

  std::uint64_t string_length() { return bounded(8, "a string length", largest_gguf_header); }

  // The magic is the same in both byte orders, so only the version's size tells them apart.
  void read_version() {
    skip(4);
    std::uint64_t version = number(4);
    header_.is_big_endian = (version & 0xffff) == 0;
    if (header_.is_big_endian) version = __builtin_bswap32(version);
    if (version == 2 || version == 3) return;
    throw_invalid(file_.path(), fmt::format("is GGUF version {}, not 2 or 3", version),
                  version == 1 ? "Convert the model again, or download a newer file of it."
                               : "Download the file again. If the version is real, update archreg.",
                  {{"field", "version"}});
  }

  void skip_values(std::uint64_t type, std::uint64_t count, std::uint64_t depth) {
    if (type >= scalar_sizes.size()) {
      throw_invalid(file_.path(),
                    fmt::format("has a value of unknown type {} before byte {}", type, position_));
    }
    if (type != string_type && type != array_type) return skip(count * scalar_sizes.at(type));
    if (depth > deepest_array) throw_over_limit(file_.path(), "a nesting", depth, deepest_array);
    for (; count > 0; --count) {
      if (type == string_type) {
        skip(string_length());
      } else {
        const std::uint64_t item_type = number(4);
        skip_values(item_type, bounded(8, "an array length", most_items), depth + 1);
      }
    }
  }

  void read_pair() {
    const std::string_view whole_key = take(bounded(8, "a key length", longest_key));
    const bool is_new = seen_keys_.insert(std::hash<std::string_view>()(whole_key)).second;
    const std::string key(whole_key.substr(0, longest_kept_text));
    if (!is_new) header_.repeated_key = key;
    const std::uint64_t type = number(4);
    const bool is_kept = (starts_with_any(key, {"general.", "adapter.", "split."}) ||
                          key.ends_with(".context_length")) &&
                         header_.texts.size() + header_.numbers.size() < 1024;
    if (!is_kept || type == array_type || type >= scalar_sizes.size()) {
      skip_values(type, 1, 0);
    } else if (type == string_type) {
      const std::uint64_t length = string_length();
      const std::uint64_t kept = std::min(length, longest_kept_text);
      header_.texts.emplace(key, take(kept));
      skip(length - kept);
    } else {
      header_.numbers.emplace(key, number(scalar_sizes.at(type)));
    }
  }

  GgufTensor read_tensor() {
    GgufTensor tensor;
    tensor.name = take(bounded(8, "a tensor name length", longest_key)).substr(0, longest_name);
    std::uint64_t elements = 1;
    for (auto left = bounded(4, "a count of dimensions", most_dimensions); left > 0; --left) {
      const std::uint64_t room = largest_extent / std::max<std::uint64_t>(elements, 1);
      elements *= tensor.dimensions.emplace_back(bounded(8, "a tensor dimension", room));
    }
    tensor.type = number(4);
    // A type that is not known takes one byte at least.
    const GgmlBlock block = ggml_block(tensor.type);
    tensor.bytes = block.elements != 0 ? elements / block.elements * block.bytes
                                       : std::min<std::uint64_t>(elements, 1);
    tensor.offset = bounded(8, "a tensor offset", largest_extent);
    return tensor;
  }

  const ModelFile& file_;
  GgufHeader& header_;
  std::uint64_t position_ = 0;
  std::uint64_t window_start_ = 0;
  std::string window_;
  std::unordered_set<std::size_t> seen_keys_;
};

}  // namespace

GgmlBlock ggml_block(std::uint32_t type) {
  return type < blocks.size() ? blocks.at(type) : GgmlBlock{};
}

void read_gguf_header(const ModelFile& file, GgufHeader& header, const GgufTensorHandler& take) {
  const std::string magic = file.read(0, 4);
  if (magic.empty() || !std::string_view("GGUF").starts_with(magic)) {
    file.reject_stand_in();
    if (has({"lmgg", "fmgg", "tjgg", "algg"}, magic)) {
      throw_invalid(file.path(), "is in the GGML format that came before GGUF",
                    "Convert the model again, or download a GGUF of it.");
    }
    throw_invalid(file.path(), "does not start with \"GGUF\"");
  }
  GgufParser(file, header).parse(take);
}

}  // namespace archreg
