#pragma once

#include "check/search/engine_options.hpp"
#include "support/environment.hpp"

namespace archreg {

// A flag with the words that follow it.
struct Argument {
  std::string flag;
  Strings values;
  bool is_joined = false;             // The first value follows an "=".
  std::optional<std::size_t> origin;  // It stands for this one of the launch's own.
  bool is_as_meant = true;            // At most its spelling has changed.

  Strings words() const;
  std::string text() const { return join(words(), " "); }
};

bool sets_variable(const std::string& word);  // As NAME=value does.

// `options` tell a value that starts with a dash from a flag.
std::vector<Argument> parse_arguments(const Strings& words, const EngineOptions& options);

// What stays the same throughout one step of a search.
struct SearchGround {
  const FixGuide& guide;
  const Environment& environment;  // The launch's.
  const Trials& trials;
  EngineOptions options{guide, trials};
};

// A launch that is being changed.
class Draft {
 public:
  Draft(const LaunchAttempt& launch, const SearchGround& ground);

  LaunchAttempt attempt() const;

  // By any spelling. Of several, the last counts, as in the engines.
  const Argument* find(const std::string& flag) const;
  std::optional<std::uint64_t> number(const Strings& names) const;
  std::optional<std::string> variable(const std::string& name) const;

  void set(const std::string& flag, Strings values);
  void set_variable(const std::string& name, std::optional<std::string> value);

  // A change is words such as "--flag VALUE", "!--flag", "NAME=value" and "!NAME".
  void apply(const Strings& change);

  std::vector<Argument> arguments;
  VariableChanges variables;
  std::optional<Gpu> gpu;

 private:
  const SearchGround* ground_;
};

}  // namespace archreg
