#pragma once

#include <nlohmann/json.hpp>

#include "diagnosis/protocol/value.hpp"

template <>
struct nlohmann::adl_serializer<archreg::Value> {
  template <typename AnyJson>
  static void to_json(AnyJson& json, const archreg::Value& value) {
    std::visit(
        [&json]<typename T>(const T& held) {
          if constexpr (!std::is_same_v<T, std::monostate>) json = held;
        },
        value);
  }

  // Throws for JSON that no Value can hold.
  template <typename AnyJson>
  static void from_json(const AnyJson& json, archreg::Value& value) {
    if (json.is_null()) {
      value = {};
    } else if (json.is_boolean()) {
      value = json.template get<bool>();
    } else if (json.is_number_integer()) {
      value = json.template get<std::int64_t>();
    } else if (json.is_number()) {
      value = json.template get<double>();
    } else if (json.is_string()) {
      value = json.template get<std::string>();
    } else {
      value = json.template get<archreg::Strings>();
    }
  }
};
