#include "diagnosis/log/same_fault.hpp"

#include <nlohmann/json.hpp>

#include "diagnosis/pattern.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

bool lacks_memory(const Json& diagnosis) {
  return has({"out_of_memory", "too_large"}, member_text(diagnosis, "cause"));
}

// The flag or the variable, without its value.
std::string blamed_setting(const Json& diagnosis) {
  static const Pattern setting(R"(^(--?[A-Za-z][\w.-]*|[A-Z][A-Z\d]*_[A-Z\d_]+)(?:$|[ =]))");
  return replace_all(setting.first_group(member_text(diagnosis, "culprit")), "_", "-");
}

// Figures differ between a rehearsal and a launch.
std::string without_figures(std::string text) {
  std::erase_if(text, [](unsigned char byte) { return std::isdigit(byte) != 0; });
  return text;
}

std::string innermost_frame(const Json& evidence) {
  const Json& stack = member(evidence, "python_stack");
  return stack.is_array() && !stack.empty() ? plain_text(stack[0]) : "";
}

bool says_the_same(const Json& rehearsed, const Json& launched) {
  constexpr std::size_t telling_bytes = 80;
  const Json& met = member(rehearsed, "evidence");
  const Json& seen = member(launched, "evidence");
  std::string words = member_text(met, met.contains("exception") ? "exception" : "message");
  words = without_figures(words.substr(0, std::min(words.find('\n'), telling_bytes)));
  const std::string output = member_text(seen, "exception") + member_text(seen, "log_lines");
  if (words.empty() || !contains(without_figures(output), words)) return false;
  // An exception without words may come from anywhere.
  return contains(words, " ") ||
         (!innermost_frame(met).empty() && innermost_frame(met) == innermost_frame(seen));
}

}  // namespace

bool is_same_fault(const Json& rehearsed, const Json& launched) {
  if (!rehearsed.is_object()) return false;
  if (lacks_memory(rehearsed) && lacks_memory(launched)) return true;
  const std::string setting = blamed_setting(rehearsed);
  return (!setting.empty() && setting == blamed_setting(launched)) ||
         member_text(rehearsed, "summary") == member_text(launched, "summary") ||
         says_the_same(rehearsed, launched);
}

bool has_met_fault(const Json& rehearsed, const Json& launched) {
  return is_same_fault(rehearsed, launched) ||
         std::ranges::any_of(member(rehearsed, "other_faults"),
                             [&](const Json& other) { return is_same_fault(other, launched); });
}

}  // namespace archreg
