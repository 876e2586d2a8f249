#pragma once

#include <memory>

#include "deployment/unknowns.hpp"
#include "support/error.hpp"

namespace archreg {

// A node of a deployment file, with its line, and with "<<" merged. What is absent reads as null,
// so a path of keys needs no checks on the way.
class Yaml {
 public:
  struct Entry;
  struct Node;
  Yaml() = default;
  explicit Yaml(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }  // False for null.
  bool is_scalar() const;
  bool is_list() const;
  bool is_mapping() const;

  const std::string& text() const;  // Empty unless it is a scalar.
  bool is_plain() const;            // It has no quotes, so it may be a number or a boolean.
  const std::string& tag() const;   // Such as "!reset".
  bool is_true() const;
  bool is_false() const;
  bool is_number() const;

  const std::vector<Yaml>& items() const;
  const std::vector<Entry>& entries() const;
  Yaml operator[](std::string_view key) const;
  bool has_key(std::string_view key) const;

  FileLine place() const;
  int text_line() const;     // Where a scalar's text begins.
  bool keeps_lines() const;  // Its line breaks are those of the file.

  Yaml with_text(std::string text) const;
  static Yaml list_of(std::vector<Yaml> items, const Yaml& at);
  static Yaml mapping_of(std::vector<Entry> entries, const Yaml& at);

 private:
  const Node& node() const;

  std::shared_ptr<const Node> node_;
};

struct Yaml::Entry {
  std::string key;
  Yaml value;
  int line = 1;
};

class MalformedYaml : public UsageError {
 public:
  using UsageError::UsageError;
};

// Every document in `text`. Throws MalformedYaml, or UsageError past a limit.
std::vector<Yaml> parse_yaml_tree(const std::string& text, const std::string& file);

}  // namespace archreg
