// The files that a launch names beside its model. Only the engine knows which of its options take
// a path, so anything that leads to a file counts.
#pragma once

#include <functional>
#include <map>

#include "inspector/plugin.hpp"
#include "support/environment.hpp"

namespace archreg {

struct NamedPaths {
  std::map<std::string, std::string> models;  // From the text that names one to its folder or GGUF.
  Strings files;                              // Those that are no model.
  Strings places;  // What each text leads to. This changes when a file appears or goes.
};

// Looks at the arguments, at the variables that these engines take options from, and at the text in
// any small file that those name, since that may be the engine's own settings.
NamedPaths paths_named_by(const Strings& arguments, const std::vector<Plugin>& plugins,
                          const Environment& environment);
// The same for a launch with `variables` of its own. They never say where the hub cache is.
NamedPaths paths_named_by(const Strings& arguments, const std::vector<Plugin>& plugins,
                          const Environment& environment, const Environment& variables);

// Applies `change` to whatever in the arguments could be a path: a whole value, or a piece of
// NAME=VALUE, of a list or of JSON. It is also given the option or key that the text belongs to.
using PathChange = std::function<std::string(const std::string& text, const std::string& option)>;
Strings change_paths(const Strings& arguments, const PathChange& change);

// A bare word is more often a choice, as in "--parser rose", than the folder ./rose.
bool is_meant_as_path(const std::string& text, const std::string& option);

}  // namespace archreg
