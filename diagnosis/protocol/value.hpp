#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "support/strings.hpp"

namespace archreg {

// A capability's value, or one fact of evidence. The first alternative is null.
using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string, Strings>;
using Values = std::map<std::string, Value>;

// Empty, or false, if it is absent or has another type.
template <typename T>
T value_of(const Values& values, const std::string& name) {
  const auto found = values.find(name);
  const T* held = found != values.end() ? std::get_if<T>(&found->second) : nullptr;
  return held != nullptr ? *held : T{};
}

inline std::string text_of(const Values& values, const std::string& name) {
  return value_of<std::string>(values, name);
}

}  // namespace archreg
