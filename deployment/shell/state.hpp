#pragma once

#include "deployment/survey.hpp"

namespace archreg::shell {

struct Variable {
  Strings values;          // One, unless it is an array. None if it is known to be unset.
  Strings keys;            // An associative array has one for each value.
  std::string attributes;  // The letters of declare's -i, -l, -u and -r.
  bool is_associative = false;
  bool is_exported = false;
  bool is_assumed = false;  // It would differ if the caller set a variable, or gave arguments.

  bool operator==(const Variable&) const = default;
};

// Other facts are kept as variables that no script can name, so that they branch and merge alike.
namespace facts {
inline constexpr const char* arguments = "@";
inline constexpr const char* exports_all = " exports all";
inline constexpr const char* output = " output";  // So far, inside $(...).
inline constexpr const char* doubt = " doubt";
inline constexpr const char* installed = " installed";
inline constexpr std::string_view written_file = " file ";  // The path follows.
}  // namespace facts

// What a program prints, until $(...) gives it a name.
inline constexpr const char* unknown_output = "\x01\x02";

// A gap in an array.
inline constexpr const char* no_element = "\x02";

// What is known at one point of a script. Copies share their variables until one changes.
class State {
 public:
  using Map = std::map<std::string, Variable>;

  const Map& all() const { return *variables_; }
  const Variable* find(const std::string& name) const;
  std::string text(const std::string& name) const;
  std::string separators() const;  // Those of IFS.
  Variable& change(const std::string& name);
  void set(const std::string& name, std::string value, bool is_assumed = false);
  void restore(const std::string& name, const std::optional<Variable>& earlier);

  bool operator==(const State& other) const {
    return detours == other.detours && (variables_ == other.variables_ || all() == other.all());
  }

  int detours = 0;  // How often the way here needs the caller to set something.

 private:
  std::shared_ptr<Map> variables_ = std::make_shared<Map>();
};

using Path = std::optional<State>;  // Nothing where no run arrives.

struct Outcome {
  Path success;
  Path failure;
};

// Where two ways meet, the one with fewer detours goes on. Of two equal ones, what differs becomes
// unknown, and `place` is blamed.
Path merged(Path first, Path second, Survey& survey, const FileLine& place);

}  // namespace archreg::shell
