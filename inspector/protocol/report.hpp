#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inspector/process/observation.hpp"
#include "inspector/protocol/value.hpp"

namespace archreg {

enum class Phase { start, load, describe, exit };
std::string_view name_of(Phase phase);

inline constexpr std::size_t longest_name = 256;
inline constexpr std::size_t most_architectures = 20000;

// Whether this can name an architecture or a capability.
bool is_valid_name(std::string_view name);

struct DlopenCall {
  std::string name;
  std::string caller;
};

struct DigestCall {
  std::string algorithm;
  bool allowed = false;
  std::string object;
  std::string function;
};

// How an engine serves a name.
struct Serving {
  std::string implementation;  // "module:class"
  std::string resolved_as;     // With `via`, if it is served as some other architecture.
  std::string via;
};

struct Removal {
  std::string last_version;
  std::string plugin;
};

// A module that hides another of its name.
struct ModuleShadow {
  std::string name;
  std::string used;
  std::string hidden;
};

// One fork of the Python worker.
struct Fork {
  Strings names;
  double seconds = 0;
  Observation observation;  // Its ending holds only the process id and the wait status.
};

// What a worker said.
struct Report {
  Phase phase = Phase::start;         // The last one entered; `exit` means a complete result.
  Phase result_phase = Phase::start;  // The last one before `exit`.

  std::map<std::string, Values> architectures;
  std::map<std::string, std::string> architecture_errors;
  Strings formats;
  std::string version;

  // At most one of these explains a result with no architectures.
  std::optional<std::string> load_error;
  std::optional<std::string> error;
  std::optional<std::string> declined;
  std::optional<std::string> foreign_abi;
  bool has_no_entry = false;
  std::optional<std::string> malformed;  // What was wrong with the records themselves.

  Strings started_with;  // Objects loaded before the plugin.
  Strings loaded;
  std::vector<DlopenCall> dlopen_calls;
  std::vector<DigestCall> digest_calls;
  Strings files;  // Declared dependencies.
  Strings variables;

  // From the Python worker. An exception is the facts that archreg_worker/evidence.py gathers.
  Strings listed;
  std::string indirect;  // Names, separated by spaces.
  std::map<std::string, Serving> servings;
  std::map<std::string, Removal> removals;
  std::optional<Values> exception;           // The one behind `error`.
  std::map<std::string, Values> exceptions;  // By architecture.
  std::vector<Values> doubts;
  std::vector<ModuleShadow> shadows;
  std::vector<Fork> forks;
  bool forks_are_unsafe = false;
  std::optional<std::string> trouble;  // The worker's own, which says nothing about the engine.

  // Makes this architecture's exception, if it has one, the whole report's.
  void focus_on(const std::string& architecture);

  bool is_complete() const { return phase == Phase::exit; }
  bool tells_of_failure() const { return load_error || error || foreign_abi || malformed; }
};

// An untraced worker's own account of a fatal signal goes into `observation`'s ending.
Report parse_report(Observation& observation);

}  // namespace archreg
