#include "deployment/shell/parser.hpp"

#include <fmt/format.h>

#include <utility>

#include "deployment/limits.hpp"

namespace archreg::shell {
namespace {

using Kind = Command::Kind;

template <typename... Children>
Command command_of(Kind kind, int line, Children... children) {
  Command command{kind, line};
  (command.children.push_back(std::move(children)), ...);
  return command;
}

Word word_of(std::string_view text) { return {{Part{.text = std::string(text)}}}; }

}  // namespace

Parser::Level::Level(Parser& owner) : parser(owner) {
  if (parser.depth_ >= limits::script_depth)
    parser.fail(fmt::format("it is nested deeper than the limit of {}", limits::script_depth));
  ++parser.depth_;
}

std::string_view Parser::advance(std::size_t count) {
  const std::string_view taken = text_.substr(at_, count);
  at_ += taken.size();
  line_ += static_cast<int>(std::ranges::count(taken, '\n'));
  return taken;
}

bool Parser::take(std::string_view text) { return sees(text) && !advance(text.size()).empty(); }

void Parser::expect(std::string_view text) {
  if (!take(text)) fail(fmt::format("{} is missing", text));
}

bool Parser::sees_keyword(std::string_view keyword) const {
  return sees(keyword) && contains({" \t\n;&|()<>\0", 11}, std::string(1, peek(keyword.size())));
}

bool Parser::take_keyword(std::string_view keyword) {
  return sees_keyword(keyword) && take(keyword);
}

void Parser::expect_keyword(std::string_view keyword) {
  if (!take_keyword(keyword)) fail(fmt::format("'{}' is missing", keyword));
}

void Parser::skip_blanks() {
  while (take(" ") || take("\t") || take("\\\n")) {
  }
  if (peek() == '#') advance(text_.find('\n', at_) - at_);
}

void Parser::skip_lines() {
  for (skip_blanks(); take("\n"); skip_blanks()) read_documents();
}

void Parser::read_documents() {
  for (const PendingDocument& document : std::exchange(documents_, {})) {
    const int first_line = line_;
    std::string text;
    while (!at_end()) {
      std::string_view line = advance(text_.find('\n', at_) - at_);
      advance();
      while (document.loses_tabs && line.starts_with('\t')) line.remove_prefix(1);
      if (line == document.end) break;
      (text += line) += '\n';
    }
    *document.content = document.is_literal ? Word{{Part{.is_quoted = true, .text = text}}}
                                            : quoted_text(text, first_line);
  }
}

Command Parser::script() {
  Command whole = list();
  if (!at_end()) fail(fmt::format("'{}' is not expected", split(text_.substr(at_, 4), " \n")[0]));
  return whole;
}

Command Parser::list() {
  const Level level(*this);
  Command all{Kind::sequence, line_};
  const auto sees_end = [&] {
    return at_end() || sees(")") || sees(";;") || sees(";&") ||
           std::ranges::any_of(std::array{"then", "else", "elif", "fi", "do", "done", "esac", "}"},
                               [&](const char* keyword) { return sees_keyword(keyword); });
  };
  for (skip_lines(); !sees_end(); skip_lines()) {
    Command next = and_or();
    skip_blanks();
    if (take("&")) {
      const int line = next.line;
      next = command_of(Kind::subshell, line, std::move(next));
    } else if (!sees_end() && !take(";") && !sees("\n")) {
      fail(fmt::format("'{}' is not expected", peek()));
    }
    all.children.push_back(std::move(next));
  }
  return all;
}

// A long chain stays flat: each link after the first is a `both` or an `either` with one child.
Command Parser::and_or() {
  Command first = pipeline();
  skip_blanks();
  if (!sees("&&") && !sees("||")) return first;
  const int line = first.line;
  Command chain = command_of(Kind::sequence, line, std::move(first));
  for (; sees("&&") || sees("||"); skip_blanks()) {
    const Kind kind = advance(2) == "&&" ? Kind::both : Kind::either;
    skip_lines();
    const int own_line = line_;
    chain.children.push_back(command_of(kind, own_line, pipeline()));
  }
  return chain;
}

Command Parser::pipeline() {
  Command all{Kind::pipeline, line_};
  if (take_keyword("time")) skip_blanks();
  const bool is_negated = take_keyword("!");
  while (true) {
    all.children.push_back(command());
    skip_blanks();
    if (sees("||") || (!take("|&") && !take("|"))) break;
    skip_lines();
  }
  const int line = all.line;
  Command whole = all.children.size() == 1 ? std::move(all.children[0]) : std::move(all);
  return is_negated ? command_of(Kind::negation, line, std::move(whole)) : std::move(whole);
}

Command Parser::command() {
  skip_blanks();
  std::optional<Command> found = compound();
  if (!found) return simple();
  for (skip_blanks(); take_redirection(*found);) skip_blanks();
  return std::move(*found);
}

std::optional<Command> Parser::compound() {
  const int line = line_;
  if (const auto expression = sees("((") ? take_arithmetic(2) : std::nullopt)
    return Command{
        .kind = Kind::arithmetic, .line = line, .words = {quoted_text(*expression, line)}};
  if (take("(")) {
    Command body = list();
    expect(")");
    return command_of(Kind::subshell, line, std::move(body));
  }
  if (take_keyword("{")) {
    Command body = list();
    expect_keyword("}");
    return body;
  }
  if (const bool is_until = take_keyword("until"); is_until || take_keyword("while")) {
    Command condition = is_until ? command_of(Kind::negation, line, list()) : list();
    return command_of(Kind::loop, line, std::move(condition), loop_body(), Command{});
  }
  if (take_keyword("function")) {
    skip_blanks();
    return function(std::string(word().literal()));
  }
  if (take_keyword("if")) return branch();
  if (take_keyword("for") || take_keyword("select")) return for_loop();
  if (take_keyword("case")) return choice();
  if (take_keyword("[[")) return test();
  return std::nullopt;
}

Command Parser::branch() {
  const Level level(*this);
  Command whole = command_of(Kind::branch, line_);
  whole.children.push_back(list());
  expect_keyword("then");
  whole.children.push_back(list());
  if (take_keyword("elif")) {
    whole.children.push_back(branch());
    return whole;
  }
  whole.children.push_back(take_keyword("else") ? list() : Command{});
  expect_keyword("fi");
  return whole;
}

Command Parser::loop_body() {
  skip_blanks();
  take(";");
  skip_lines();
  expect_keyword("do");
  Command body = list();
  expect_keyword("done");
  return body;
}

Command Parser::for_loop() {
  const int line = line_;
  skip_blanks();
  if (const auto header = sees("((") ? take_arithmetic(2) : std::nullopt) {
    const Strings pieces = split(*header, ";", EmptyPieces::keep);
    if (pieces.size() != 3) fail("a loop's head needs three expressions");
    const auto step = [&](const std::string& text) {
      return Command{.kind = Kind::arithmetic,
                     .line = line,
                     .words = {quoted_text(trim(text).empty() ? "1" : text, line)}};
    };
    return command_of(Kind::sequence, line, step(pieces[0]),
                      command_of(Kind::loop, line, step(pieces[1]), loop_body(), step(pieces[2])));
  }
  Command loop{Kind::each, line, std::string(name())};
  if (loop.name.empty()) fail("a loop needs a variable");
  skip_lines();
  if (take_keyword("in")) {
    for (skip_blanks(); sees_word(); skip_blanks()) loop.words.push_back(word());
  } else {
    loop.words.push_back(quoted_text("$@", line));
  }
  loop.children.push_back(loop_body());
  return loop;
}

Command Parser::choice() {
  Command whole{Kind::choice, line_};
  skip_blanks();
  whole.words.push_back(word());
  skip_lines();
  expect_keyword("in");
  for (skip_lines(); !take_keyword("esac"); skip_lines()) {
    Command arm{Kind::arm, line_};
    take("(");
    do {
      skip_blanks();
      if (!sees_word()) fail("'esac' is missing");
      arm.words.push_back(word());
      skip_blanks();
    } while (take("|"));
    expect(")");
    arm.children.push_back(list());
    for (const char* end : {";;&", ";;", ";&"}) {
      if (arm.name.empty() && take(end)) arm.name = end;
    }
    whole.children.push_back(std::move(arm));
  }
  return whole;
}

Command Parser::test() {
  Command whole{Kind::test, line_};
  for (skip_lines(); !take_keyword("]]"); skip_lines()) {
    if (!whole.words.empty() && whole.words.back().literal() == "=~") {
      whole.words.push_back(pattern_word());
    } else if (sees("&&") || sees("||")) {
      whole.words.push_back(word_of(advance(2)));
    } else if (sees_any("()<>")) {
      whole.words.push_back(word_of(advance()));
    } else if (sees_word()) {
      whole.words.push_back(word());
    } else {
      fail("']]' is missing");
    }
  }
  return whole;
}

Command Parser::function(std::string name) {
  const Level level(*this);
  Command whole{Kind::function, line_, std::move(name)};
  skip_blanks();
  if (take("(")) {
    skip_blanks();
    expect(")");
  }
  skip_lines();
  whole.children.push_back(command());
  return whole;
}

Command Parser::simple() {
  Command whole{Kind::simple, line_};
  const std::size_t start = at_;
  for (;; skip_blanks()) {
    const bool may_assign = whole.words.empty() || is_declaration(whole.words[0].literal());
    if (take_redirection(whole) || (may_assign && take_assignment(whole))) continue;
    if (!sees_word()) break;
    whole.words.push_back(word());
  }
  if (whole.words.size() == 1 && sees("(")) return function(std::string(whole.words[0].literal()));
  if (at_ == start)
    fail(at_end() ? "a command is missing" : fmt::format("'{}' is not expected", peek()));
  return whole;
}

bool Parser::take_assignment(Command& command) {
  const std::size_t end = text_.find_first_of("=+[ \t\n", at_);
  if (end == text_.npos || !is_variable_name(text_.substr(at_, end - at_))) return false;
  const auto assigns_at = [&](std::size_t at) {
    return at < text_.size() && starts_with_any(text_.substr(at), {"=", "+="});
  };
  const auto has_index_at = [&](std::size_t at) {
    const std::size_t close = text_[at] == '[' ? text_.find_first_of("]\n", at) : text_.npos;
    return close != text_.npos && text_[close] == ']' && assigns_at(close + 1);
  };
  if (!assigns_at(end) && !has_index_at(end)) return false;
  Assignment assignment{std::string(name())};
  const auto index = [&] {
    std::vector<Word> words;
    if (at_end() || !has_index_at(at_)) return words;
    advance();
    words.push_back(word_until("]", false));
    expect("]");
    return words;
  };
  std::vector<Word> own_index = index();
  assignment.appends = take("+");
  expect("=");
  assignment.is_array = take("(");
  if (!assignment.is_array) assignment.elements.push_back({std::move(own_index), word()});
  while (assignment.is_array && (skip_lines(), !take(")"))) {
    if (!sees_word()) fail(") is missing");
    std::vector<Word> key = index();
    if (!key.empty()) expect("=");
    assignment.elements.push_back({std::move(key), word()});
  }
  command.assignments.push_back(std::move(assignment));
  return true;
}

bool Parser::take_redirection(Command& command) {
  const std::size_t digits = std::isdigit(static_cast<unsigned char>(peek())) != 0 ? 1 : 0;
  const std::string_view rest = text_.substr(std::min(at_ + digits, text_.size()));
  if (starts_with_any(rest, {"<(", ">("})) return false;
  for (const std::string_view mark :
       {"<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", "<>", ">", "<"}) {
    if (!rest.starts_with(mark) || (digits > 0 && mark[0] == '&')) continue;
    Redirection& added = command.redirections.emplace_back(
        Redirection{std::string(advance(digits + mark.size())), nullptr, line_});
    skip_blanks();
    if (!sees_word()) fail(fmt::format("a word is missing after {}", mark));
    added.target = std::make_shared<Word>(word());
    if (mark == "<<" || mark == "<<-") {
      std::string end;
      for (const Part& part : added.target->parts) end += part.text;
      documents_.push_back({end, added.target->literal().empty(), mark == "<<-", added.target});
      *added.target = {};
      added.operation = "<<";
      added.line = line_ + 1;
    }
    return true;
  }
  return false;
}

Command parse_script(std::string_view text) { return Parser(text).script(); }

}  // namespace archreg::shell
