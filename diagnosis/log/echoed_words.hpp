#pragma once

#include <optional>

#include "support/strings.hpp"

namespace archreg {

// The words of the first command on a line that a shell traced, after "+ ", or that stands after
// the prompt "$ ". Nothing for another line, or if only the shell could tell them.
std::optional<Strings> echoed_words(std::string_view line);

}  // namespace archreg
