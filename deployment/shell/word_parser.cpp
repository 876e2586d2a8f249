#include "deployment/shell/parser.hpp"
#include "deployment/unknowns.hpp"

namespace archreg::shell {
namespace {

constexpr std::string_view word_ends = " \t\n;&|()<>";

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

void add_text(Word& word, std::string_view text, bool is_quoted) {
  if (word.parts.empty() || word.parts.back().kind != Part::Kind::text ||
      word.parts.back().is_quoted != is_quoted)
    word.parts.push_back({.is_quoted = is_quoted});
  word.parts.back().text += text;
}

}  // namespace

bool is_variable_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_name_letter);
}

std::string_view Parser::name() {
  std::size_t length = 0;
  while (is_name_letter(peek(length))) ++length;
  return advance(length);
}

bool Parser::sees_word() const {
  return !at_end() && (!sees_any(word_ends) || sees("<(") || sees(">("));
}

Word Parser::word() {
  Word whole;
  while (sees_word()) {
    const std::size_t start = at_;
    if (take("<(") || take(">(")) {
      Part part{.kind = Part::Kind::output, .is_quoted = true, .line = line_, .operation = "file"};
      part.body.push_back(list());
      expect(")");
      part.source = text_.substr(start, at_ - start);
      whole.parts.push_back(std::move(part));
    } else if (sees_any("?*+@!") && peek(1) == '(' && peek(2) != ')') {  // As in @(a|b).
      add_text(whole, advance(std::min(text_.find(')', at_), text_.size()) - at_ + 1), false);
    } else {
      add_piece(whole);
    }
  }
  return whole;
}

// A regular expression keeps its parentheses and bars.
Word Parser::pattern_word() {
  Word whole;
  for (int open = 0; !at_end() && (open > 0 || !sees_any(" \t\n)"));) {
    open += static_cast<int>(sees("(")) - static_cast<int>(sees(")"));
    add_piece(whole);
  }
  if (whole.parts.empty()) fail("a pattern is missing");
  return whole;
}

Word Parser::word_until(std::string_view ends, bool is_quoted) {
  Word whole;
  while (!at_end() && !sees_any(ends)) {
    if (is_quoted && !sees("\"")) {
      add_quoted(whole, std::string(ends) + '"');
    } else {
      add_piece(whole);
    }
  }
  return whole;
}

void Parser::add_piece(Word& word) {
  if (take("\\\n")) return;
  if (take("\\")) return add_text(word, at_end() ? "\\" : advance(), true);
  if (take("$'")) return add_text(word, escaped_text(), true);
  if (take("'")) {
    const std::size_t end = text_.find('\'', at_);
    if (end == text_.npos) fail("a ' is not closed");
    add_text(word, advance(end - at_), true);
    advance();
  } else if (take("$\"") || take("\"")) {
    const int line = line_;
    if (sees("\"")) add_text(word, "", true);
    add_quoted(word, "\"");
    if (!take("\"")) throw SyntaxError("a \" is not closed", line);
  } else if (sees_any("$`")) {
    add_expansion(word, false);
  } else {
    add_text(word, advance(), false);
  }
}

void Parser::add_quoted(Word& word, std::string_view ends, bool is_document) {
  while (!at_end() && !sees_any(ends)) {
    if (take("\\\n")) continue;
    if (sees_any("$`")) {
      add_expansion(word, true);
      continue;
    }
    const std::string next(1, peek(1));
    if (peek() == '\\' && (contains("$`\\", next) || (!is_document && contains(ends, next))))
      advance();
    add_text(word, advance(), true);
  }
}

Word Parser::quoted_text(std::string_view text, int line) const {
  Parser inner(text, line, depth_);
  Word whole;
  inner.add_quoted(whole, "", /*is_document=*/true);
  return whole;
}

// "((" may also open two subshells, and then does not end in "))".
std::optional<std::string_view> Parser::take_arithmetic(std::size_t opening) {
  constexpr std::size_t longest_expression = 4096;
  int open = 0;
  for (std::size_t ahead = opening; peek(ahead) != '\0' && ahead < longest_expression; ++ahead) {
    open += static_cast<int>(peek(ahead) == '(') - static_cast<int>(peek(ahead) == ')');
    if (open >= 0) continue;
    if (peek(ahead + 1) != ')') break;
    return advance(ahead + 2).substr(opening, ahead - opening);
  }
  return std::nullopt;
}

void Parser::add_expansion(Word& word, bool is_quoted) {
  const Level level(*this);
  const std::size_t start = at_;
  Part part{.kind = Part::Kind::parameter, .is_quoted = is_quoted, .line = line_};
  if (take("`")) {
    read_backticks(part);
  } else if (const auto expression = sees("$((") ? take_arithmetic(3) : std::nullopt) {
    part.kind = Part::Kind::arithmetic;
    part.operands.push_back(quoted_text(*expression, part.line));
  } else if (take("$(")) {
    part.kind = Part::Kind::output;
    part.body.push_back(list());
    expect(")");
  } else if (take("${")) {
    read_braced(part);
  } else if (advance(), sees_any("@*#?$!-0123456789")) {
    part.text = advance();
  } else if (part.text = name(); part.text.empty()) {
    return add_text(word, "$", is_quoted);
  }
  part.source = text_.substr(start, at_ - start);
  word.parts.push_back(std::move(part));
}

void Parser::read_backticks(Part& part) {
  std::string inner;
  while (!take("`")) {
    if (at_end()) throw SyntaxError("a ` is not closed", part.line);
    if (peek() == '\\' && contains("$`\\", std::string(1, peek(1)))) advance();
    inner += advance();
  }
  part.kind = Part::Kind::output;
  part.body.push_back(Parser(inner, part.line, depth_).script());
}

void Parser::read_braced(Part& part) {
  if (sees_any("#!") && (is_name_letter(peek(1)) || peek(1) == '@')) part.prefix = advance()[0];
  part.text = sees_any("@*#?$!-") ? advance() : name();
  if (take("[")) {
    part.index.push_back(word_until("]", false));
    expect("]");
  }
  for (const char* operation : {":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%",
                                "//", "/#", "/%", "/", "^^", ",,", ":"}) {
    if (part.operation.empty() && take(operation)) part.operation = operation;
  }
  if (part.operation.empty() && (!sees("}") || part.text.empty())) part.operation = "other";
  // A pattern is a pattern even between double quotes.
  const bool is_value = contains_any(part.operation, {"-", "=", "?", "+"});
  const std::string parting = part.operation.starts_with('/') ? "/"
                              : part.operation == ":"         ? ":"
                                                              : "";
  part.operands.push_back(word_until("}" + parting, is_value && part.is_quoted));
  if (!parting.empty() && take(parting)) part.operands.push_back(word_until("}", false));
  if (!take("}")) throw SyntaxError("a ${ is not closed", part.line);
}

// That of $'...'.
std::string Parser::escaped_text() {
  constexpr std::string_view letters = "abefnrtv\\'\"";
  constexpr std::string_view meanings = "\a\b\x1b\f\n\r\t\v\\'\"";
  std::string text;
  while (!take("'")) {
    if (at_end()) fail("a ' is not closed");
    const std::size_t letter = peek() == '\\' ? letters.find(peek(1)) : letters.npos;
    const int base = sees("\\x") ? 16 : 8;
    const auto code = peek() == '\\' && at_ + 4 <= text_.size()
                          ? parse_number<unsigned char>(
                                text_.substr(at_ + (base == 16 ? 2 : 1), base == 16 ? 2 : 3), base)
                          : std::nullopt;
    if (letter != letters.npos) {
      text += meanings[letter];
      advance(2);
    } else if (code) {
      text += without_mark_bytes(std::string(1, static_cast<char>(*code)));
      advance(4);
    } else {
      text += advance();
    }
  }
  return text;
}

}  // namespace archreg::shell
