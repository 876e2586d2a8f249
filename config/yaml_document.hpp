#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

#include "support/strings.hpp"

namespace archreg {

// One YAML mapping that a user wrote, such as the settings or a manifest. Every function throws
// UsageError, with the file and the line.
class YamlDocument {
 public:
  // `noun` says what the file is for, as in "settings file".
  static std::string read_text(const std::string& path, const std::string& noun);

  // `name` stands for the text in messages. An empty text is an empty mapping.
  YamlDocument(std::string text, std::string name);

  const YAML::Node& root() const { return root_; }
  std::string place(const YAML::Node& node) const;  // "file:line"

  // Refuses a key of `mapping` that is not among `known`, or that is there twice.
  void check_keys(const YAML::Node& mapping, const Strings& known) const;

  // `origin` starts the message, and names the place and the key.
  static std::string scalar(const YAML::Node& node, const std::string& origin);

 private:
  std::string name_;
  YAML::Node root_;
};

// A hint for a syntax error. Editors and web pages leave characters that the eye cannot see.
std::string_view unseen_characters(const std::string& text);

}  // namespace archreg
