#pragma once

// This packs structs into bytes and back, for the cache and for the supervisor's socket. Unlike
// JSON it keeps paths and output byte for byte, and it is read with no document tree in between,
// which an engine's thousands of inputs would make the larger part of a warm query. docs/cache.md
// has the format.

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Lists the stored members of `Type`, each as `Field{TAG, it.member}`, by rising tag. A tag is
// never reused. A reader skips a tag that it does not know, and leaves an absent member at its
// default.
#define ARCHREG_PACKED(Type, ...)                                                        \
  template <typename Archive>                                                            \
  void each_field(Archive& archive, Type& it) { /* NOLINT(bugprone-macro-parentheses) */ \
    archive.fields(__VA_ARGS__);                                                         \
  }

namespace archreg {

template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <typename T>
struct Field {
  std::uint8_t tag;
  T& member;
};
template <typename T>
Field(int, T&) -> Field<T>;

class Packer {
 public:
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  template <typename... Members>
  void fields(const Field<Members>&... each) {
    (put_field(each.tag, each.member), ...);
  }

  std::string bytes;

 private:
  template <typename T>
  void put_field(std::uint8_t tag, const T& member) {
    put(tag);
    const std::size_t start = bytes.size();
    put(member);
    bytes.insert(start, count_bytes(bytes.size() - start));
  }

  // Each byte holds seven bits, lowest first, and its top bit says that another follows.
  static std::string count_bytes(std::size_t count) {
    std::string encoded;
    for (; count >= 0x80; count >>= 7) encoded += static_cast<char>(count | 0x80);
    return encoded += static_cast<char>(count);
  }

  template <Scalar T>
  void put(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put_count(std::size_t count) { bytes += count_bytes(count); }
  void put(const std::monostate&) {}
  void put(const std::string& text) {
    put_count(text.size());
    bytes += text;
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put_count(items.size());
    for (const T& item : items) put(item);
  }
  template <typename T>
  void put(const std::map<std::string, T>& items) {
    put_count(items.size());
    for (const auto& [key, value] : items) (*this)(key, value);
  }
  template <typename... Alternatives>
  void put(const std::variant<Alternatives...>& value) {
    put(static_cast<std::uint8_t>(value.index()));
    std::visit([this](const auto& held) { this->put(held); }, value);
  }
  template <typename Struct>
  void put(const Struct& value) {
    each_field(*this, const_cast<Struct&>(value));
    bytes += '\0';
  }
};

// Once anything is amiss, the rest reads as zeros and `is_whole` is false.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (take(fields), ...);
  }

  template <typename... Members>
  void fields(const Field<Members>&... each) {
    (take_field(each.tag, each.member), ...);
    if (next_tag() != 0) skip_fields_below(256);
    expect(take_scalar<std::uint8_t>() == 0);
  }

  void expect(bool holds) {
    if (holds) [[likely]]
      return;
    is_sound_ = false;
    rest_ = {};
  }
  bool is_whole() const { return is_sound_ && rest_.empty(); }

 private:
  std::string_view take_bytes(std::size_t size) {
    expect(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  // Nearly every count is one byte, and every tag the one expected. Those paths are kept short,
  // because a warm query takes a hundred of each for each plugin.
  [[gnu::always_inline]] std::size_t take_count() {
    if (rest_.empty() || (rest_[0] & 0x80) != 0) [[unlikely]]
      return take_long_count();
    const auto count = static_cast<unsigned char>(rest_[0]);
    rest_.remove_prefix(1);
    return count;
  }
  std::size_t take_long_count() {
    std::size_t count = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const auto byte = take_scalar<std::uint8_t>();
      count |= static_cast<std::size_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return count;
    }
    expect(false);
    return 0;
  }

  // A zero ends a struct.
  unsigned next_tag() const { return !rest_.empty() ? rest_[0] & 0xff : 0; }
  void skip_fields_below(unsigned tag) {
    while (next_tag() != 0 && next_tag() < tag) {
      rest_.remove_prefix(1);
      take_bytes(take_count());
    }
  }
  template <typename T>
  [[gnu::always_inline]] void take_field(unsigned tag, T& member) {
    if (next_tag() != tag) [[unlikely]] {
      skip_fields_below(tag);
      if (next_tag() != tag) return;
    }
    rest_.remove_prefix(1);
    const std::size_t size = take_count();
    const std::size_t before = rest_.size();
    take(member);
    expect(before - rest_.size() == size);
  }

  template <Scalar T>
  T take_scalar() {
    T value{};
    const std::string_view bytes = take_bytes(sizeof value);
    if (bytes.size() == sizeof value) std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  template <Scalar T>
  void take(T& value) {
    value = take_scalar<T>();
  }
  void take(bool& value) { value = take_scalar<std::uint8_t>() != 0; }
  void take(std::monostate&) {}
  void take(std::string& text) { text = take_bytes(take_count()); }
  template <typename T>
  void take(std::optional<T>& value) {
    if (take_scalar<std::uint8_t>() != 0) take(value.emplace());
  }
  template <typename T>
  void take(std::vector<T>& items) {
    auto count = take_count();
    items.reserve(std::min<std::size_t>(count, 2 * rest_.size() / sizeof(T)));
    for (; count > 0 && is_sound_; --count) take(items.emplace_back());
  }
  template <typename T>
  void take(std::map<std::string, T>& items) {
    for (auto count = take_count(); count > 0 && is_sound_; --count) {
      std::string key;
      take(key);
      take(items.try_emplace(items.end(), std::move(key))->second);
    }
  }
  template <typename... Alternatives>
  void take(std::variant<Alternatives...>& value) {
    const auto wanted = take_scalar<std::uint8_t>();
    expect(wanted < sizeof...(Alternatives));
    std::uint8_t index = 0;
    ((index++ == wanted ? take(value.template emplace<Alternatives>()) : void()), ...);
  }
  template <typename Struct>
  void take(Struct& value) {
    each_field(*this, value);
  }

  std::string_view rest_;
  bool is_sound_ = true;
};

template <typename T>
std::string pack(const T& value) {
  Packer packer;
  packer(value);
  return std::move(packer.bytes);
}

template <typename T>
std::optional<T> unpack(std::string_view bytes) {
  Unpacker unpacker(bytes);
  T value;
  unpacker(value);
  return unpacker.is_whole() ? std::optional<T>(std::move(value)) : std::nullopt;
}

}  // namespace archreg
