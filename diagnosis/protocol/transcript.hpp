#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/protocol/observation.hpp"
#include "diagnosis/protocol/rehearsal_report.hpp"
#include "diagnosis/protocol/reply.hpp"
#include "diagnosis/protocol/request.hpp"

namespace archreg {

enum class Phase { start, load, describe, exit };
std::string_view name_of(Phase phase);

// How far a worker got.
struct Phases {
  Phase last = Phase::start;
  Phase last_working = Phase::start;  // The last one before `exit`.

  bool is_finished() const { return last == Phase::exit; }
};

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

// A module that hides another of its name.
struct ModuleShadow {
  std::string name;
  std::string used;
  std::string hidden;
};

// What a worker touched. The cache and the diagnosis both read it.
struct Footprint {
  Strings started_with;  // These objects were loaded before the plugin.
  Strings loaded;
  std::vector<DlopenCall> dlopen_calls;
  std::vector<DigestCall> digest_calls;
  Strings files;
  Strings variables;
  std::vector<ModuleShadow> shadows;
};

// One fork of a worker. Its ending holds only the process id and the wait status.
struct Fork {
  double seconds = 0;
  Observation observation;
};

// All that one worker process said.
struct Transcript {
  Phases phases;
  Strings formats;
  std::string version;
  bool can_rehearse = false;  // Only a native plugin says so without being asked.

  Listed listed;  // As much of the list as was sent, even if the rest never came.
  std::map<Request, Reply> replies;
  Request last_begun;
  Footprint footprint;
  RehearsalReport rehearsal;  // One process rehearses at most one model.

  std::vector<Fork> forks;
  bool forks_are_unsafe = false;
  bool is_half_imported = false;       // What its rehearsals share failed to be imported.
  std::optional<std::string> trouble;  // The worker's own, which says nothing about the engine.

  // A failure to list is also the reply to every other request.
  Reply reply_to(const Request& request) const;
};

// Where a worker was not traced, its own account of a fatal signal goes into `observation`.
Transcript parse_transcript(Observation& observation);

}  // namespace archreg
