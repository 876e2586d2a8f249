#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/strings.hpp"

namespace archreg {

// An adapter's fixes.yaml: what the search has to know of an engine's arguments, and cannot ask its
// parser. docs/adapters.md describes each key.
struct FixGuide {
  Strings command;  // The model follows these words.

  // Each of these is a flag, and then its aliases.
  Strings context;
  Strings concurrency;
  std::vector<Strings> splits;
  Strings device_list;
  std::vector<Strings> aliases;  // Of further flags, for when the adapter reports no options.

  bool has_shared_context = false;
  unsigned usual_concurrency = 0;
  Strings fit_adds;
  Strings fit_may_change;

  std::map<std::string, Strings> renamed;
  std::map<std::string, Strings> synonyms;
  Strings never;
  Strings kept;
  std::vector<std::pair<std::string, std::string>> costs;  // The first pattern that matches counts.
};

// Both throw UsageError, with the file, the line and the key.
FixGuide parse_fix_guide(std::string text, const std::string& file);
FixGuide read_fix_guide(const std::string& file);

}  // namespace archreg
