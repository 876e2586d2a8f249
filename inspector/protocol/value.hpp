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

}  // namespace archreg
