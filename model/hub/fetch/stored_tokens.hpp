#pragma once

#include <map>

#include "support/strings.hpp"

namespace archreg {

// huggingface_hub's file of logins: a section for each, with lines of "KEY = VALUE".
class StoredTokens {
 public:
  using Fields = std::map<std::string, std::string>;

  explicit StoredTokens(const std::string& text);

  Fields fields_of(const std::string& name) const;
  std::string name_of(const std::string& token) const;  // Empty if no login has it.

  // The file's text with these fields in the place of that login's. All other lines stay.
  std::string text_with(const std::string& name, const Fields& fields) const;

 private:
  struct Line {
    std::string text;
    std::string section;
    std::string key;
    std::string value;
  };
  std::vector<Line> lines_;
};

}  // namespace archreg
