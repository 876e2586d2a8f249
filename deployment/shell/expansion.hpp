#pragma once

#include "deployment/shell/arithmetic.hpp"
#include "deployment/shell/state.hpp"
#include "deployment/shell/syntax.hpp"

namespace archreg::shell {

// What all the words of one script share.
struct Context {
  Survey& survey;
  const Site& site;
  TextOrigin origin;
  bool is_bash = true;
  std::function<std::string(const Command&, const State&)> output_of;
};

// Expands the words of one command, as the shell would with what is known.
class Expander {
 public:
  // In a test, what only the caller could set counts as unset.
  enum class Use { command, test };
  Expander(const Context& context, State& state, int line, Use use = Use::command)
      : context_(context), state_(state), line_(line), use_(use) {}

  Strings fields(const std::vector<Word>& words);
  std::string text(const Word& word);     // It is not split.
  std::string pattern(const Word& word);  // For fnmatch, with what was quoted escaped.
  Number arithmetic(const std::string& expression);

  // The variables that were read, and that the caller could have changed.
  const Strings& assumed() const { return assumed_; }

 private:
  class Fields;
  struct Value {
    Strings items;  // None if it is unset.
    bool is_list = false;
  };

  void add_word(const Word& word, Fields& fields, bool splits_text);
  void add_parameter(const Part& part, Fields& fields);
  bool add_substitute(const Part& part, const Value& value, Fields& fields);
  Variable variable(const std::string& name, int line);
  Value value_of(const Part& part);
  Value argument(const std::string& name, int line);
  Value sliced(const Part& part, Value value);
  std::string edited(const Part& part, const std::string& value);
  std::string unknown(const Part& part, const std::string& reason);
  std::string home();

  const Context& context_;
  State& state_;
  int line_;
  Use use_;
  Strings assumed_;
};

}  // namespace archreg::shell
