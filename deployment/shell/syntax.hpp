// A script as bash parses it.
#pragma once

#include <memory>

#include "support/error.hpp"
#include "support/strings.hpp"

namespace archreg::shell {

struct Word;
struct Command;

struct Part {
  enum class Kind { text, parameter, output, arithmetic } kind = Kind::text;
  bool is_quoted = false;
  std::string text;    // The text itself, or a parameter's name.
  std::string source;  // As it is written.
  int line = 1;

  char prefix = 0;  // The "#" or "!" of ${#NAME} or ${!NAME}.
  std::vector<Word> index;
  std::string operation;       // Such as ":-".
  std::vector<Word> operands;  // Also the expression of $((...)).
  std::vector<Command> body;   // That of $(...).
};

struct Word {
  std::vector<Part> parts;

  // Empty unless it is plain text with no quotes.
  std::string_view literal() const {
    return parts.size() == 1 && parts[0].kind == Part::Kind::text && !parts[0].is_quoted
               ? std::string_view(parts[0].text)
               : std::string_view();
  }
};

struct Assignment {
  struct Element {
    std::vector<Word> index;
    Word value;
  };
  std::string name;
  bool appends = false;
  bool is_array = false;  // Otherwise it has one element.
  std::vector<Element> elements;
};

struct Redirection {
  std::string operation;         // With the descriptor's number, if it has one.
  std::shared_ptr<Word> target;  // For "<<", the document, which is read after the line ends.
  int line = 1;
};

struct Command {
  enum class Kind {
    simple,
    sequence,
    both,    // &&
    either,  // ||
    negation,
    pipeline,
    subshell,  // Also one in the background.
    branch,    // The children are the condition, "then", and "else".
    loop,      // The condition, the body, and what ends each turn.
    each,      // `for NAME in WORDS`
    choice,    // `case`: the word, and a child for each arm.
    arm,       // The patterns, and the body.
    function,
    test,  // [[ ]]
    arithmetic,
  } kind = Kind::sequence;
  int line = 1;
  std::string name;
  std::vector<Word> words;
  std::vector<Assignment> assignments;
  std::vector<Redirection> redirections;
  std::vector<Command> children;
};

class SyntaxError : public UsageError {
 public:
  SyntaxError(const std::string& problem, int where) : UsageError(problem), line(where) {}
  int line;
};

// Throws SyntaxError, also past the limit of nesting.
Command parse_script(std::string_view text);

// Whether its arguments may be assignments.
inline bool is_declaration(std::string_view name) {
  return has({"export", "declare", "typeset", "local", "readonly"}, name);
}

bool is_variable_name(std::string_view text);

}  // namespace archreg::shell
