#pragma once

#include <optional>

#include "config/manifest.hpp"
#include "diagnosis/error_table.hpp"
#include "diagnosis/log/log_reader.hpp"

namespace archreg {

// The adapters' tables of errors, and the one for errors that any program can meet.
class LaunchTables {
 public:
  // Throws UsageError for a bad table.
  LaunchTables(const Manifests& adapters, const std::string& common_file);

  struct Match {
    KnownError error;
    const Manifest* engine = nullptr;  // Null if the common table has it.
  };
  // The table of `engine`, which may be null, is asked first.
  std::optional<Match> find(const Strings& messages, const LaunchContext& context,
                            const Manifest* engine) const;

  const Manifests& adapters() const { return adapters_; }

 private:
  Manifests adapters_;
  std::vector<std::pair<const Manifest*, ErrorTable>> tables_;
};

// What one logged failure amounts to.
struct Reading {
  enum class Kind {
    harmless,
    consequence,  // It only says that something else failed.
    unclear,      // A passage that no table knows.
    death,
    reason,  // An exception, or an error that a table knows.
  };

  const LoggedFailure* failure = nullptr;
  Kind kind = Kind::unclear;
  std::optional<LaunchTables::Match> match;
  const PrintedException* exception = nullptr;  // The one of its chain that decides.
  const Manifest* engine = nullptr;             // The one whose code or words these are.

  bool is_uncaught() const { return exception != nullptr && failure->traceback->is_uncaught(); }
  bool has_cause(Cause cause) const { return match && match->error.cause == cause; }
};

struct RootCause {
  // The first failure that led to the end. If there is none, the last word on the matter.
  Reading reading;
  bool has_consequences = false;
  bool tells_of_kill = false;
};

// `has_failed` says that the launch is known to have failed, which a log alone may not show.
std::optional<RootCause> find_root_cause(const LogReader& log, const LaunchTables& tables,
                                         const Manifest* launched_engine, bool has_failed);

// Whether this reason, printed just before, is why a process then crashed.
bool explains_crash(const Reading& reason, bool is_abort);

}  // namespace archreg
