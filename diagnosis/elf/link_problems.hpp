#pragma once

#include <string>
#include <vector>

#include "diagnosis/elf/link_graph.hpp"

namespace archreg {

struct MissingLibrary {
  std::string name;
  Strings needed_by;  // The object that asks for it, then those that loaded that one.
  Strings searched;
  Strings other_versions;
  Strings off_path;  // Copies in likely folders that the loader does not search.
  std::vector<BadBinary> skipped;
};

struct UnusableLibrary {
  BadBinary binary;
  std::string name;
  std::string needed_by;
  std::string hidden;  // A sound copy later in the search, if there is one.
};

struct MissingVersion {
  std::string wanted;
  Strings offered;
  std::string used;
  std::string needed_by;
  std::string hidden;  // A copy later in the search that offers it, if there is one.
};

struct MissingSymbol {
  std::string symbol;  // Mangled.
  std::string version;
  std::string needed_by;
  std::string twin;  // The mangled name of a near match, if a dependency has one.
  std::string twin_library;
  std::string used;  // With `hidden`: a copy that lacks the symbol, and a later one that has it.
  std::string hidden;
};

// All that would stop the loader. Some of it may be harmless in fact, such as an optional library,
// so a rule names one of these only when it matches what was observed.
struct LinkProblems {
  std::vector<UnusableLibrary> unusable;
  std::vector<MissingLibrary> libraries;
  std::vector<MissingVersion> versions;
  std::vector<MissingSymbol> symbols;
  Strings executable_stacks;
  Strings on_noexec_mounts;
};

// Reading an engine's every symbol takes a second, so it is done only if the loader may be at odds
// with one: `message` says so, or `may_be_unheard`. Those that it names come first.
LinkProblems find_link_problems(const LinkGraph& graph, const Environment& environment,
                                std::string_view message, bool may_be_unheard);

}  // namespace archreg
