#pragma once

#include <string>
#include <string_view>

namespace archreg {

// One line that is safe on a terminal: control characters become escapes, and bad bytes U+FFFD.
std::string printable(std::string_view bytes);

// Printable text as it must stand in HTML or XML, or in a quoted attribute.
std::string as_markup(std::string text);

}  // namespace archreg
