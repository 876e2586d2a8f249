#pragma once

#include <map>
#include <optional>
#include <string>

#include "diagnosis/diagnosis.hpp"
#include "inspector/plugin.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// What is known of one architecture of one plugin.
struct Architecture {
  Described description;
  std::optional<Diagnosis> failure;  // This one fails, while the rest of the plugin works.
  std::optional<Values> capabilities_if_fixed;

  // These three matter for an engine that describes each architecture on request.
  bool is_listed = true;
  bool is_inspected = true;  // This is false while only its name is known.
  bool is_provided = true;   // This is false for an unlisted name that the engine turned down.

  bool has_failed() const { return failure && is_provided; }
};
using Architectures = std::map<std::string, Architecture>;

// What an inspection's result depends on.
struct Dependencies {
  Strings paths;       // They may be present or not. A folder stands for the names in it.
  Strings must_exist;  // These were loaded, so one that is gone went during the inspection.
  Strings variables;
};

// All that one plugin has answered so far.
struct Inspection {
  enum class Outcome { described, declined, not_a_plugin, broken };
  Outcome outcome = Outcome::broken;

  // A plugin that was not described has here the names that it is known to provide.
  Architectures architectures;
  bool has_every_name = false;
  Unlisted unlisted;
  // These hold the replies to ResolveType, by model type.
  Architectures types_without_class;
  Architectures types_with_unknown_class;

  Strings formats;
  std::string version;

  bool can_rehearse = false;                    // A native plugin says so when it is described.
  std::map<std::string, Rehearsal> rehearsals;  // By the request's key.

  // This says why the plugin was not described, or is a warning if it was.
  std::optional<Diagnosis> diagnosis;
  // This says why a plugin that was described may have more names than it listed.
  std::optional<Diagnosis> doubt;

  Dependencies dependencies;
  std::uint64_t peak_memory = 0;
  double longest_wait = 0;

  // A plugin that names no format, or broke before it could, may read any.
  static bool reads(const Strings& formats, const std::string& format) {
    return format.empty() || formats.empty() || has(formats, format);
  }
  bool may_read(const std::string& format) const { return reads(formats, format); }

  // `request` is a Describe or a ResolveType. `find` gives null if nothing is known of it.
  const Architecture* find(const Request& request) const;
  Architecture& operator[](const Request& request);

  bool is_flawless() const;
  bool has_failure(bool (*fits)(const Diagnosis&)) const;
  void forget_failed_architectures();
  std::size_t listed_count() const;

  bool might_serve_unlisted(const Request& request) const;
  // Whether only a further inspection can answer this request.
  bool needs_asking(const Request& request) const;
  // Those of `requests` that need asking or, if there are none, the listed names that do.
  Requests unanswered(const Requests& requests) const;

  // Adds what an earlier inspection of the same, unchanged engine found for other requests.
  void add_earlier(const Inspection& earlier);
};

}  // namespace archreg
