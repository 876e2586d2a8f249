#pragma once

#include <functional>
#include <optional>

#include "support/strings.hpp"

namespace archreg::shell {

using Truth = std::optional<bool>;  // Nothing if only a run could tell.

// The operands of `test`, or of [[ ]], in which what follows "==" is a pattern.
enum class TestForm { plain, double_brackets };

// `unary` answers what the words alone do not: -f FILE, -v NAME, and -n of what is unknown.
using UnaryTest = std::function<Truth(const std::string& option, const std::string& operand)>;
Truth evaluate_test(const Strings& words, TestForm form, const UnaryTest& unary);

Truth matches_pattern(const std::string& pattern, const std::string& text);

}  // namespace archreg::shell
