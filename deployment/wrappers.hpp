// Programs that only start another, such as env, nohup and `uv run`.
#pragma once

#include "deployment/site.hpp"

namespace archreg {

// Reads a program's options as getopt does, and stops at the first operand.
class OptionReader {
 public:
  // `listed` are, with spaces between, the options that take a value, or else those that take none.
  enum class Listed { with_value, without_value };
  OptionReader(const Strings& words, std::size_t first, std::string_view listed,
               Listed kind = Listed::with_value)
      : words_(words), at_(first), listed_(split(listed, " ")), kind_(kind) {}

  bool next();  // False at an operand, or at the end.
  void skip_operand() { ++at_; }
  Strings rest() const;

  std::string name;
  std::string value;

 private:
  bool takes_value() const { return has(listed_, name) == (kind_ == Listed::with_value); }

  const Strings& words_;
  std::size_t at_;
  std::size_t letter_ = 0;  // In a word of several short options.
  Strings listed_;
  Listed kind_;
};

// If `words` start with a wrapper, this takes it off, and does to `site` what it would.
bool take_wrapper(Strings& words, Site& site);

// The line that such a program as ssh or tmux hands to a shell.
std::optional<std::string> line_for_shell(const Strings& words);

}  // namespace archreg
