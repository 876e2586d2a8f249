#pragma once

#include <map>

#include "config/manifest.hpp"
#include "support/environment.hpp"

namespace archreg {

// The options of a launch. The command line wins over the engine's settings file, and that over
// its variables. Each `names` is a list from the manifest.
class LaunchOptions {
 public:
  LaunchOptions(Strings words, const LaunchSyntax& syntax, Environment environment);

  // The value from any of the three places, or an empty one. It stays where it is.
  std::string find(const Strings& names) const;

  // The same, but it is taken off the command line, and its variable is noted as taken.
  std::string take(const Strings& names);

  // Only the command line is looked at. Of several values the last counts, as in the engines.
  std::string take_from_line(const Strings& names);

  // Only the engine knows which options take a value. So past the first word, the model is a path
  // that follows some other value, or a model's folder at the end.
  std::string take_positional_model();

  bool has_flag(const std::string& flag) const;

  // Whether one of them is on the command line, with or without a value, or is a variable that is
  // on. "$NAME=off" stands for one that is set and off.
  bool has_any(const Strings& names) const;

  // The value from the settings file or a variable, or an empty one.
  std::string find_off_line(const Strings& names) const;

  // Throws UsageError if the launch names a settings file that could not be read.
  void require_settings() const;

  const Strings& words() const { return words_; }
  const Strings& taken_words() const { return taken_words_; }
  const Strings& taken_variables() const { return taken_variables_; }
  const Environment& environment() const { return environment_; }

 private:
  Strings words_;
  Environment environment_;
  std::map<std::string, std::string> settings_;  // By the option that each key stands for.
  std::string settings_trouble_;
  Strings taken_words_;
  Strings taken_variables_;
};

}  // namespace archreg
