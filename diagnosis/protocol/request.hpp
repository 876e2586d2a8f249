#pragma once

// The questions that a worker can be asked. reply.hpp has what it can answer.

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/gpu.hpp"
#include "diagnosis/protocol/record.hpp"

namespace archreg {

// Load the plugin or engine, and name its architectures. Every worker does this first.
struct List {
  auto operator<=>(const List&) const = default;
};

// Load what this architecture needs, and tell its capabilities.
struct Describe {
  std::string name;
  auto operator<=>(const Describe&) const = default;
};

// Describe the architecture that the engine would choose for a config of this model type.
struct ResolveType {
  std::string model_type;
  // The config names a class that the engine does not know. Otherwise it names none.
  bool has_unknown_class = false;
  auto operator<=>(const ResolveType&) const = default;
};

// What a launch starts. The name is empty if only a model was asked about.
struct LaunchProgram {
  std::string name;  // A module, a path, or the bare name of one of the engine's own programs.
  bool is_module = false;
  bool names_model = true;  // Its command line does, and not a file or a variable.

  bool operator==(const LaunchProgram&) const = default;
};

// How a launch's variables differ from the user's. One that has no value is unset.
using VariableChanges = std::map<std::string, std::optional<std::string>>;

// Run the engine's start-up on a skeleton. Two requests with one key are the same request.
struct Rehearse {
  std::string key;
  std::string skeleton;
  std::string scratch;  // This is the only folder that the worker may write.
  Strings arguments;
  bool trusts_remote_code = false;
  Hardware hardware;
  LaunchProgram program;
  VariableChanges variables;

  // These two are not for the worker.
  Strings named_files;                            // The arguments name these.
  std::map<std::string, std::string> real_paths;  // What each skeleton's folder stands for.

  // An engine is told of these before it is imported.
  bool has_setup_of(const Rehearse& other) const {
    return trusts_remote_code == other.trusts_remote_code && hardware == other.hardware &&
           variables == other.variables;
  }
  bool operator==(const Rehearse& other) const { return key == other.key; }
  auto operator<=>(const Rehearse& other) const { return key <=> other.key; }
};

using Request = std::variant<List, Describe, ResolveType, Rehearse>;
using Requests = std::vector<Request>;

inline bool has(const Requests& requests, const Request& request) {
  return std::ranges::find(requests, request) != requests.end();
}

inline bool is_rehearsal(const Request& request) {
  return std::holds_alternative<Rehearse>(request);
}

// The GPU's name, capability in two parts, bytes and origin, then the count and the budget, of
// which 0 stands for none.
Strings hardware_fields(const Hardware& hardware);
Strings program_fields(const LaunchProgram& program);
// NAME=VALUE for each that is set, and NAME for each that is unset.
Strings variable_fields(const VariableChanges& variables);

// A worker is given each request as this `begin` record, and sends it back as it starts on it. Of a
// Rehearse it sends back only the key.
std::string begin_record(const Request& request);
Request request_from(const Record& begin);

}  // namespace archreg
