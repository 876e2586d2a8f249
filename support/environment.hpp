#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "support/strings.hpp"

namespace archreg {

// A set of environment variables, sorted by name.
class Environment {
 public:
  Environment() = default;
  explicit Environment(const Strings& assignments);

  // This process's variables as the user set them: those that the launcher set aside are back.
  static Environment of_user();

  std::optional<std::string> find(const std::string& name) const;
  std::string get(const std::string& name) const { return find(name).value_or(""); }
  void set(const std::string& name, std::string value) { variables_[name] = std::move(value); }
  void unset(const std::string& name) { variables_.erase(name); }

  Strings assignments() const;  // NAME=VALUE
  auto begin() const { return variables_.begin(); }
  auto end() const { return variables_.end(); }

  // The first executable file of that name on PATH. A name with a slash is returned as it is.
  std::optional<std::string> find_program(const std::string& name) const;

 private:
  std::map<std::string, std::string> variables_;
};

}  // namespace archreg
