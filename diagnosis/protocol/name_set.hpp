#pragma once

#include <string>

#include "support/strings.hpp"

namespace archreg {

// A set of names without spaces. An engine has thousands, and a warm query looks up only one, so
// they stay in the one string that they were sent and stored as.
struct NameSet {
  std::string text;  // Each name is between two spaces.

  static NameSet from_words(const std::string& words) {
    return {words.empty() ? "" : " " + words + " "};
  }

  bool empty() const { return text.empty(); }
  bool contains(const std::string& name) const {
    return !archreg::contains(name, " ") && archreg::contains(text, " " + name + " ");
  }
};

}  // namespace archreg
