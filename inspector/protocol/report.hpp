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

  bool is_complete() const { return phase == Phase::exit; }
  bool tells_of_failure() const { return load_error || error || foreign_abi || malformed; }
};

// An untraced worker's own account of a fatal signal goes into `observation`'s ending.
Report parse_report(Observation& observation);

}  // namespace archreg
