#pragma once

#include <optional>

#include "deployment/shell/syntax.hpp"

namespace archreg::shell {

inline constexpr std::size_t most_listed_words = 1024;

// The words of a{b,c} and {1..3}. Nothing if there would be too many.
std::optional<std::vector<Word>> expand_braces(const Word& word);

bool has_braces(const Word& word);

}  // namespace archreg::shell
