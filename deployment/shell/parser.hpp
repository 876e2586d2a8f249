#pragma once

#include <optional>

#include "deployment/shell/syntax.hpp"

namespace archreg::shell {

// What a character means depends on where it stands, so there is no separate lexer. parser.cpp has
// the commands, and word_parser.cpp the words.
class Parser {
 public:
  explicit Parser(std::string_view text, int line = 1, int depth = 0)
      : text_(text), line_(line), depth_(depth) {}

  Command script();

 private:
  struct Level {
    explicit Level(Parser& owner);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --parser.depth_; }
    Parser& parser;
  };
  struct PendingDocument {
    std::string end;
    bool is_literal;
    bool loses_tabs;
    std::shared_ptr<Word> content;
  };

  [[noreturn]] void fail(const std::string& problem) const { throw SyntaxError(problem, line_); }
  bool at_end() const { return at_ >= text_.size(); }
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  bool sees(std::string_view text) const { return text_.substr(at_).starts_with(text); }
  bool sees_any(std::string_view letters) const { return letters.find(peek()) != letters.npos; }
  std::string_view advance(std::size_t count = 1);
  bool take(std::string_view text);
  void expect(std::string_view text);
  bool sees_keyword(std::string_view keyword) const;
  bool take_keyword(std::string_view keyword);
  void expect_keyword(std::string_view keyword);
  void skip_blanks();
  void skip_lines();
  void read_documents();

  Command list();
  Command and_or();
  Command pipeline();
  Command command();
  std::optional<Command> compound();
  Command branch();
  Command loop_body();
  Command for_loop();
  Command choice();
  Command test();
  Command function(std::string name);
  Command simple();
  bool take_assignment(Command& command);
  bool take_redirection(Command& command);

  bool sees_word() const;
  Word word();
  Word word_until(std::string_view ends, bool is_quoted);
  Word pattern_word();
  void add_quoted(Word& word, std::string_view ends, bool is_document = false);
  void add_piece(Word& word);
  void add_expansion(Word& word, bool is_quoted);
  void read_braced(Part& part);
  void read_backticks(Part& part);
  std::string escaped_text();
  std::string_view name();
  std::optional<std::string_view> take_arithmetic(std::size_t opening);
  Word quoted_text(std::string_view text, int line) const;

  std::string_view text_;
  std::size_t at_ = 0;
  int line_;
  int depth_;
  std::vector<PendingDocument> documents_;
};

}  // namespace archreg::shell
