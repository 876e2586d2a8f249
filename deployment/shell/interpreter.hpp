// Works out what a script does on every way through it, without running anything.
//
// A test that only a run could decide takes both ways, and what then differs is unknown. A test of
// what the caller could set takes the way for a caller who sets nothing. Its other way is a detour:
// that is followed too, and counts where the first way does not lead. So a launch behind "if
// $TOKEN is unset, exit" is found, and so is each launch of a script that has several modes.
#pragma once

#include <list>
#include <set>

#include "deployment/commands.hpp"
#include "deployment/shell/conditions.hpp"
#include "deployment/shell/expansion.hpp"
#include "deployment/shell/script.hpp"

namespace archreg::shell {

inline Strings operands_of(const Strings& words) {
  Strings operands;
  std::copy_if(words.begin() + 1, words.end(), std::back_inserter(operands),
               [](const std::string& word) { return !word.starts_with('-'); });
  return operands;
}

inline bool has_flag(const Strings& words, char letter) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word.starts_with('-') && !word.starts_with("--") && contains(word, {&letter, 1});
  });
}

// interpreter.cpp has the flow of control, builtins.cpp the simple commands, variables.cpp those
// that set variables, and programs.cpp what other programs print and write.
class Interpreter {
 public:
  Interpreter(Survey& survey, const Script& script, Site site);
  void run_script();

 private:
  struct Loop {
    Path left;     // By `break`.
    Path resumed;  // By `continue`.
  };
  struct Frame {
    Outcome returned;
    std::map<std::string, std::optional<Variable>> hidden;  // By `local`.
  };
  struct Function {
    const Command* body;
    TextOrigin origin;
  };
  struct Call {
    const Command& command;
    Strings words;
    bool is_assumed = false;  // Some of the words are.
    std::optional<CommandInput> input;
  };

  FileLine place_of(const Command& command) const { return context_.origin.at(command.line); }
  Path merge(Path first, Path second, const Command& command);
  Outcome merge(Outcome first, Outcome second, const Command& command);
  Path either_way(Outcome outcome, const Command& command);
  Outcome decided(Truth truth, State state, const Strings& assumed, const Command& command);
  void forget(const std::string& name, State& state, const Command& command);

  Outcome run(const Command& command, Path path);
  Outcome run_plain(const Command& command, State state);
  Outcome run_sequence(const Command& command, State state);
  Outcome run_pipeline(const Command& command, State state);
  Outcome run_loop(const Command& command, State state);
  Outcome run_each(const Command& command, State state);
  Outcome run_choice(const Command& command, State state);
  Outcome run_test(const Command& command, State state);
  Path run_turn(const Command& body, Path path, Path& left);
  Outcome run_apart(const Command& command, State state);
  std::string output_of(const Command& command, State state);
  Outcome run_text(const std::string& text, const TextOrigin& origin, State state);
  Outcome run_in_frame(const std::function<Outcome(State)>& body, State state,
                       const std::optional<Variable>& arguments, const Command& command);
  Outcome call_function(const std::string& name, const Variable& arguments, State state,
                        const Command& command);

  Outcome run_simple(const Command& command, State state);
  Outcome dispatch(Call& call, State state);
  Outcome jump(const Call& call, State state);
  Outcome change_arguments(const Call& call, State state);
  Outcome source(const Call& call, State state);
  Outcome test(const Strings& words, TestForm form, Strings assumed, State state,
               const Command& command);
  Site site_at(const State& state) const;

  void assign(const Assignment& assignment, State& state, int line);
  std::optional<std::size_t> place_in(Variable& variable, const std::string& key,
                                      Expander& expander);
  std::string value_to_keep(const std::string& name, const Variable& variable, std::string value,
                            Expander& expander, int line);
  Outcome declare(const Call& call, State state);
  void unset(const std::string& operand, State& state, int line);
  Outcome read_into_variables(const Call& call, State state);
  std::string unfollowed(const std::string& name, int line);

  void take_input(Call& call, State& state);
  Outcome run_redirected(const Command& command, const Redirection& target, State state);
  void write(const std::string& path, const std::string& text, bool appends, State& state,
             const Command& command);
  void change_files(const Call& call, State& state);
  static void keep_effects(const Path& end, State& state);
  static std::optional<std::string> known_output(const Call& call, const State& state);
  Outcome start_program(const Call& call, State state);

  Survey& survey_;
  const Script& script_;
  Site site_;
  Context context_;
  std::list<Command> trees_;  // Functions point into these.
  std::map<std::string, Function> functions_;
  std::set<std::string> called_;
  Strings running_;
  std::vector<Loop> loops_;
  std::vector<Frame> frames_;
  std::optional<CommandInput> piped_;
  bool may_have_failed_ = false;  // A $(...) of the command in hand.
  State last_;
};

}  // namespace archreg::shell
