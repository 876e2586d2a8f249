#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/environment.hpp"
#include "support/json.hpp"

namespace archreg {

enum class Tone { plain, strong, faint, good, doubtful, bad };
Tone tone_of_status(std::string_view status);

struct Span {
  std::string text;
  Tone tone = Tone::plain;

  // Implicit, so that lines read as lists of strings.
  Span(std::string words, Tone manner = Tone::plain) : text(std::move(words)), tone(manner) {}
  Span(const char* words, Tone manner = Tone::plain) : text(words), tone(manner) {}
};
using Line = std::vector<Span>;

// The one way for text to reach a terminal: everything is escaped, and only tones add colour.
class Terminal {
 public:
  Terminal(int descriptor, const Environment& environment);

  void line(const Line& spans = {});
  void table(const std::vector<Line>& rows, std::string_view indent = "");  // A span a column.

  // Throws Error if the text cannot be written.
  void flush();
  std::string take_text() { return std::exchange(text_, {}); }  // In the place of writing it.

 private:
  void append(const Span& span);

  int descriptor_;
  bool has_colour_;
  std::string text_;
};

bool is_interactive(int descriptor, const Environment& environment);

// One line on stderr, after "archreg: ". It is dropped if stderr is closed.
void print_notice(std::string_view message);

// A value as people write it: no quotes, lists with commas, and nothing for null.
std::string plain_text(const Json& value);

// Null if `object` has no such member.
const Json& member(const Json& object, std::string_view key);
std::string member_text(const Json& object, std::string_view key);

std::string counted(std::size_t count, std::string_view noun);  // "1 plugin", "2 plugins"

}  // namespace archreg
