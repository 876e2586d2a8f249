#pragma once

// Structs to and from MessagePack, for the cache and for the supervisor's socket. Unlike JSON
// text it keeps paths and output byte for byte.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& packed, const std::optional<T>& value) {
    if (value) packed = *value;
  }
  static void from_json(const json& packed, std::optional<T>& value) {
    if (!packed.is_null()) value = packed.get<T>();
  }
};

#define ARCHREG_PACKED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

namespace archreg {

template <typename T>
std::string pack(const T& value) {
  std::string bytes;
  nlohmann::json::to_msgpack(nlohmann::json(value), bytes);
  return bytes;
}

// Only for bytes that archreg itself packed: nesting is not limited.
template <typename T>
std::optional<T> unpack(std::string_view bytes) {
  try {
    return nlohmann::json::from_msgpack(bytes).get<T>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace archreg
