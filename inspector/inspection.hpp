#pragma once

#include <map>
#include <optional>
#include <string>

#include "inspector/diagnosis/diagnosis.hpp"

namespace archreg {

struct Plugin {
  std::string id;
  std::string kind;     // "native", or an engine's kind.
  std::string path;     // The plugin's file, or the engine's library or interpreter.
  std::string adapter;  // For an engine: the shipped plugin that asks it.

  bool is_engine() const { return !adapter.empty(); }
  bool is_python() const { return adapter.ends_with(".py"); }
  bool operator==(const Plugin&) const = default;
};

struct Architecture {
  Values capabilities;
  std::optional<Diagnosis> failure;  // Its own, while the rest of the plugin works.
  std::optional<Values> capabilities_if_fixed;

  // The rest is for Python engines, which are inspected a name at a time.
  Serving serving;
  bool is_listed = true;     // False for one of the indirect names.
  bool is_inspected = true;  // False if only its name is known so far.
  bool is_provided = true;   // False for an indirect name that the engine turned down.

  bool has_failed() const { return failure && is_provided; }
};

// What an inspection's result depends on.
struct Dependencies {
  Strings paths;       // Present or not. A folder stands for the names in it.
  Strings must_exist;  // Those that were loaded: if one is gone, it went meanwhile.
  Strings variables;
};

struct Inspection {
  enum class Outcome { described, declined, not_a_plugin, broken };
  Outcome outcome = Outcome::broken;

  // For a plugin that was not described: the names that it is known to provide.
  std::map<std::string, Architecture> architectures;
  bool has_every_name = false;
  // Names that the engine does not list but might serve, each between spaces: there are thousands.
  std::string indirect_names;
  Strings formats;
  std::string version;

  // Why it was not described, or a warning if it was.
  std::optional<Diagnosis> diagnosis;
  // Why a plugin that was described may have more names than it told.
  std::optional<Diagnosis> doubt;

  Dependencies dependencies;
  std::uint64_t peak_memory = 0;
  double longest_wait = 0;

  // One that names no format, or broke before it could, may read any.
  bool may_read(const std::string& format) const {
    return format.empty() || formats.empty() || has(formats, format);
  }

  bool is_flawless() const;
  std::size_t listed_count() const;

  // Whether only a further inspection can tell what becomes of this name.
  bool leaves_open(const std::string& name) const;
  // Those of `names` that it leaves open; with no names, those of the listed ones.
  Strings open_among(const Strings& names) const;

  // Adds what an earlier inspection of the same, unchanged engine found for other names.
  void add_earlier(const Inspection& earlier);
};

}  // namespace archreg
