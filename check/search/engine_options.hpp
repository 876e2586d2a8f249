#pragma once

#include "check/search/trial.hpp"
#include "config/fix_guide.hpp"

namespace archreg {

struct EngineOption {
  Strings names;  // The first is a long one, if it has any.
  std::size_t least_values = 1;
  std::size_t most_values = 1;
  Strings choices;

  bool takes(std::size_t count) const { return count >= least_values && count <= most_values; }
};

// The options of an engine's parser, as its adapter reported them.
class EngineOptions {
 public:
  // It has what any of the trials told, and the flags that the guide names.
  EngineOptions(const FixGuide& guide, const Trials& trials);

  bool were_reported() const { return were_reported_; }
  const std::vector<EngineOption>& all() const { return options_; }

  // Underscores count as dashes, and --config.key as --config. Null if there is none.
  const EngineOption* find(const std::string& flag) const;

  // One name for all spellings of a flag, the start of a long one among them.
  std::string name_of(const std::string& flag) const;

 private:
  void add(EngineOption option);

  std::vector<EngineOption> options_;
  std::map<std::string, std::size_t> by_name_;
  bool were_reported_ = false;
};

}  // namespace archreg
