#pragma once

#include <string>
#include <string_view>

namespace archreg {

// One line that is safe on a terminal: control characters become escapes, and bad bytes U+FFFD.
std::string printable(std::string_view bytes);

}  // namespace archreg
