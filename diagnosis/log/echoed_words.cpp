#include "diagnosis/log/echoed_words.hpp"

namespace archreg {

std::optional<Strings> echoed_words(std::string_view line) {
  if (!starts_with_any(line, {"+ ", "$ "})) return std::nullopt;
  // bash traces with single quotes alone. dash quotes nothing, so its words are lost.
  const bool is_trace = line[0] == '+';
  Strings words;
  bool is_in_word = false;
  for (std::size_t at = 2; at < line.size(); ++at) {
    const char mark = line[at];
    if (contains("|;&<>", line.substr(at, 1))) {
      const bool names_stream = is_in_word && mark == '>' && has({"1", "2"}, words.back());
      if (is_in_word && is_trace && !names_stream) return std::nullopt;
      if (names_stream) words.pop_back();
      break;
    }
    if (!is_in_word && !is_trace && mark == '#') break;
    if (!is_in_word && !is_trace && mark == '~') return std::nullopt;
    if (mark == '$' || mark == '`' || (mark == '"' && is_trace)) return std::nullopt;
    if (mark != ' ' && !is_in_word) words.emplace_back();
    is_in_word = mark != ' ';
    if (mark == '\'' || mark == '"') {
      const std::size_t end = line.find(mark, at + 1);
      const std::string_view inside = line.substr(at + 1, end - at - 1);
      if (end == std::string_view::npos || (mark == '"' && contains_any(inside, {"$", "`", "\\"})))
        return std::nullopt;
      words.back() += inside;
      at = end;
    } else if (is_in_word) {
      if (mark == '\\' && ++at == line.size()) return std::nullopt;
      words.back() += line[at];
    }
  }
  return words;
}

}  // namespace archreg
