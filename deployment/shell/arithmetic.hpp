#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace archreg::shell {

using Number = std::optional<std::int64_t>;  // Nothing if it is not known.

struct NumberStore {
  std::function<Number(const std::string& name)> get;
  std::function<void(const std::string& name, Number value)> set;
};

// The value of $((expression)). What is malformed, too, is not known.
Number evaluate_arithmetic(std::string_view expression, const NumberStore& store);

}  // namespace archreg::shell
