// What a file leaves open until it is run, such as a command's output. In any text, a short mark
// stands for it, so that it travels through variables and quoting as the real value would.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "support/strings.hpp"

namespace archreg {

struct FileLine {
  std::string file;
  int line = 1;

  std::string text() const { return (file == "-" ? "stdin" : file) + ":" + std::to_string(line); }
  auto operator<=>(const FileLine&) const = default;
};

struct Unknown {
  std::string text;    // As it is shown in a launch.
  std::string reason;  // A clause, such as "$MODEL has no value here".
  FileLine place;
  std::string remedy;
  std::optional<std::string> stand_in;  // Any such value will do, as for a key or a pod's address.
  bool is_unset = false;                // Only the script's caller could give it a value.
  bool is_secret = false;               // It is taken not to be empty.
};

// Marks are made of bytes that no text from a file may hold.
inline constexpr char unknown_start = '\x01';
inline constexpr char unknown_end = '\x02';

inline bool is_known(std::string_view text) { return text.find(unknown_start) == text.npos; }
std::string without_mark_bytes(std::string text);

class Unknowns {
 public:
  std::string add(Unknown unknown);  // Gives its mark.

  const Unknown* first_in(std::string_view text) const;
  std::string shown(std::string_view text) const;
  std::string with_stand_ins(std::string_view text) const;
  std::string without_unset(std::string_view text) const;

 private:
  using Change = std::function<std::optional<std::string>(const Unknown&)>;
  std::string changed(std::string_view text, const Change& change) const;

  std::deque<Unknown> all_;
  std::map<std::string, std::size_t> numbers_;  // A loop must get the same mark in each turn.
};

}  // namespace archreg
