#include "deployment/shell/arithmetic.hpp"

#include <array>

#include "deployment/limits.hpp"
#include "deployment/shell/syntax.hpp"

namespace archreg::shell {
namespace {

struct Operator {
  std::string_view mark;
  int rank;
};

// A longer mark comes before one that it starts with.
constexpr std::array<Operator, 16> binary_operators{{{"||", 1},
                                                     {"&&", 2},
                                                     {"==", 3},
                                                     {"!=", 3},
                                                     {"<<", 5},
                                                     {">>", 5},
                                                     {"<=", 4},
                                                     {">=", 4},
                                                     {"<", 4},
                                                     {">", 4},
                                                     {"+", 6},
                                                     {"-", 6},
                                                     {"**", 8},
                                                     {"*", 7},
                                                     {"/", 7},
                                                     {"%", 7}}};

// Like bash's, these numbers wrap around.
Number apply(std::string_view mark, Number first, Number second) {
  if (!first || !second) return std::nullopt;
  const std::int64_t left = *first;
  const std::int64_t right = *second;
  const auto wide = static_cast<std::uint64_t>(left);
  if (mark == "+") return wide + right;
  if (mark == "-") return wide - right;
  if (mark == "*") return wide * right;
  if (mark == "/" || mark == "%") {
    if (right == 0 || (right == -1 && left == INT64_MIN)) return std::nullopt;
    return mark == "/" ? left / right : left % right;
  }
  if (mark == "<<" || mark == ">>" || mark == "**") {
    if (right < 0 || right > 63) return std::nullopt;
    if (mark != "**")
      return mark == "<<" ? static_cast<std::int64_t>(wide << right) : left >> right;
    std::uint64_t power = 1;
    for (std::int64_t count = 0; count < right; ++count) power *= wide;
    return power;
  }
  if (mark == "&&") return left != 0 && right != 0;
  if (mark == "||") return left != 0 || right != 0;
  if (mark == "!=") return left != right;
  return (contains(mark, "<") && left < right) || (contains(mark, ">") && left > right) ||
         (contains(mark, "=") && left == right);
}

class Calculator {
 public:
  Calculator(std::string_view text, const NumberStore& store) : text_(text), store_(store) {}

  Number whole() {
    Number value = choice();
    while (take(",")) value = choice();
    return trim(text_).empty() && !is_malformed_ ? value : std::nullopt;
  }

 private:
  bool take(std::string_view mark) {
    text_ = trim(text_);
    if (!text_.starts_with(mark)) return false;
    text_.remove_prefix(mark.size());
    return true;
  }

  Number choice() {
    const Number condition = binary(1);
    if (!take("?")) return condition;
    const Number yes = binary(1);
    is_malformed_ = is_malformed_ || !take(":");
    const Number no = binary(1);
    return !condition ? condition : *condition != 0 ? yes : no;
  }

  Number binary(int least_rank) {
    for (Number value = operand();;) {
      text_ = trim(text_);
      const auto* next = std::ranges::find_if(
          binary_operators, [&](const Operator& each) { return text_.starts_with(each.mark); });
      if (next == binary_operators.end() || next->rank < least_rank) return value;
      take(next->mark);
      value = apply(next->mark, value, binary(next->rank + 1));
    }
  }

  Number operand() {
    if (++depth_ > limits::script_depth) text_ = {};
    const Number value = unary();
    --depth_;
    return value;
  }

  std::string token() {
    text_ = trim(text_);
    const auto* const end = std::ranges::find_if_not(
        text_, [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; });
    std::string word(text_.begin(), end);
    text_.remove_prefix(word.size());
    return word;
  }

  Number stored(const std::string& name, Number value) {
    store_.set(name, value);
    return value;
  }

  Number unary() {
    for (const std::string_view step : {"++", "--"}) {
      if (!take(step)) continue;
      const std::string name = token();
      if (!is_variable_name(name)) return std::nullopt;
      return stored(name, apply(step.substr(1), store_.get(name), 1));
    }
    if (take("-")) return apply("-", 0, operand());
    if (take("+")) return operand();
    if (take("!")) return apply("==", 0, operand());
    if (take("(")) {
      const Number value = choice();
      is_malformed_ = is_malformed_ || !take(")");
      return value;
    }
    const std::string word = token();
    is_malformed_ = is_malformed_ || word.empty();
    if (is_variable_name(word)) return variable(word);
    return parse_number<std::int64_t>(word, word.starts_with('0') ? 8 : 10);
  }

  Number variable(const std::string& name) {
    for (const std::string_view mark : {"++", "--", "+=", "-=", "*=", "/=", "%="}) {
      if (!take(mark)) continue;
      const Number old = store_.get(name);
      const Number value =
          stored(name, apply(mark.substr(0, 1), old, mark[1] == '=' ? choice() : 1));
      return mark[1] == '=' ? value : old;
    }
    if (!text_.starts_with("==") && take("=")) return stored(name, choice());
    return store_.get(name);
  }

  std::string_view text_;
  const NumberStore& store_;
  int depth_ = 0;
  bool is_malformed_ = false;
};

}  // namespace

Number evaluate_arithmetic(std::string_view expression, const NumberStore& store) {
  return Calculator(expression, store).whole();
}

}  // namespace archreg::shell
