#include "deployment/shell/conditions.hpp"

#include <fnmatch.h>

#include "deployment/limits.hpp"
#include "deployment/unknowns.hpp"
#include "diagnosis/pattern.hpp"
#include "support/error.hpp"

namespace archreg::shell {
namespace {

Truth negated(Truth truth) { return truth ? Truth(!*truth) : truth; }

Truth conjunction(Truth first, Truth second) {
  if (first == false || second == false) return false;
  return first && second ? Truth(true) : std::nullopt;
}

Truth matches_expression(const std::string& expression, const std::string& text) {
  constexpr std::size_t longest = 256;
  if (expression.size() > longest || text.size() > longest) return std::nullopt;
  try {
    return Pattern(expression).find(text).has_value();
  } catch (const Error&) {
    return std::nullopt;
  }
}

class TestReader {
 public:
  TestReader(const Strings& words, TestForm form, const UnaryTest& unary)
      : words_(words), form_(form), unary_(unary) {}

  Truth whole() {
    if (words_.empty()) return false;
    const Truth truth = any(0);
    return at_ == words_.size() ? truth : std::nullopt;
  }

 private:
  std::string peek(std::size_t ahead = 0) const {
    return at_ + ahead < words_.size() ? words_[at_ + ahead] : "";
  }
  std::string next() {
    ++at_;
    return at_ <= words_.size() ? words_[at_ - 1] : "";
  }
  bool take(const Strings& marks) { return has(marks, peek()) && !next().empty(); }

  Truth any(int depth) {
    Truth truth = every(depth);
    while (take({"||", "-o"})) truth = negated(conjunction(negated(truth), negated(every(depth))));
    return truth;
  }

  Truth every(int depth) {
    Truth truth = one(depth);
    while (take({"&&", "-a"})) truth = conjunction(truth, one(depth));
    return truth;
  }

  Truth one(int depth) {
    static const Strings comparisons =
        split("= == != =~ < > -eq -ne -lt -le -gt -ge -nt -ot -ef", " ");
    if (depth > limits::script_depth) return std::nullopt;
    if (at_ + 2 < words_.size() && has(comparisons, peek(1))) {
      at_ += 3;
      return compared(words_[at_ - 3], words_[at_ - 2], words_[at_ - 1]);
    }
    if (take({"!"})) return negated(one(depth + 1));
    if (take({"("})) {
      const Truth truth = any(depth + 1);
      return take({")"}) ? truth : std::nullopt;
    }
    const bool has_option = peek().size() == 2 && peek()[0] == '-' && at_ + 1 < words_.size();
    const std::string option = has_option ? next() : "-n";
    const std::string operand = next();
    if (option != "-n" && option != "-z") return unary_(option, operand);
    const Truth has_text = is_known(operand) ? Truth(!operand.empty()) : unary_("-n", operand);
    return option == "-n" ? has_text : negated(has_text);
  }

  Truth compared(const std::string& left, const std::string& mark, const std::string& right) const {
    if (!is_known(left + right) || has({"-nt", "-ot", "-ef"}, mark)) return std::nullopt;
    if (mark == "=~") return matches_expression(right, left);
    if (mark == "<" || mark == ">") return mark == "<" ? left < right : left > right;
    if (mark[0] != '-') {
      const Truth is_equal =
          form_ == TestForm::plain ? left == right : matches_pattern(right, left);
      return mark == "!=" ? negated(is_equal) : is_equal;
    }
    const auto number = [&](const std::string& text) {
      return parse_number<std::int64_t>(text.empty() && form_ != TestForm::plain ? "0"
                                                                                 : trim(text));
    };
    const auto first = number(left);
    const auto second = number(right);
    if (!first || !second) return form_ == TestForm::plain ? Truth(false) : std::nullopt;
    if (*first == *second) return has({"-eq", "-le", "-ge"}, mark);
    return mark == "-ne" || mark[1] == (*first < *second ? 'l' : 'g');
  }

  const Strings& words_;
  TestForm form_;
  const UnaryTest& unary_;
  std::size_t at_ = 0;
};

}  // namespace

Truth evaluate_test(const Strings& words, TestForm form, const UnaryTest& unary) {
  return TestReader(words, form, unary).whole();
}

Truth matches_pattern(const std::string& pattern, const std::string& text) {
  constexpr std::size_t longest = 4096;
  if (pattern == "*") return true;
  if (!is_known(pattern + text) || pattern.size() + text.size() > longest ||
      contains_any(pattern, {"@(", "+(", "?(", "*(", "!("}))
    return std::nullopt;
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace archreg::shell
