#include "diagnosis/log/root_cause.hpp"

#include <set>

namespace archreg {
namespace {
using Kind = Reading::Kind;
using Role = KnownError::Role;

std::string frames_text(const Traceback& traceback) {
  std::string text;
  for (const PrintedException& each : traceback.chain()) {
    for (const PythonFrame& frame : each.frames)
      text += frame.file + " in " + frame.function + "\n";
  }
  return text;
}

// One engine may call another as a library, so the outermost counts.
const Manifest* engine_on_stack(const Traceback& traceback, const Manifests& adapters) {
  for (const PythonFrame& frame : traceback.chain().back().frames) {
    for (const auto& adapter : adapters) {
      if (!adapter->package.empty() && contains(frame.file, "/" + adapter->package + "/")) {
        return adapter.get();
      }
    }
  }
  return nullptr;
}

std::string lines_outside_tracebacks(const LogReader& log) {
  constexpr std::size_t most_bytes = 64 << 10;
  std::string text;
  for (const LoggedFailure& failure : log.failures()) {
    for (const LogLine& line : failure.lines) {
      if (!failure.traceback && text.size() < most_bytes) text += line.text + "\n";
    }
  }
  return log.secrets().masked(std::move(text));
}

Reading read_traceback(const LoggedFailure& failure, const LaunchTables& tables,
                       const Manifest* launched, const Secrets& secrets,
                       std::string_view other_lines) {
  const Traceback& traceback = *failure.traceback;
  Reading reading{.failure = &failure, .kind = Kind::harmless};
  if (!traceback.is_complete()) return reading;
  const Level level = traceback.chain().back().place.level;
  const bool is_ignored =
      !failure.lines.empty() && failure.lines.back().text.starts_with("Exception ignored");
  if (level == Level::warning || level == Level::information || is_ignored) return reading;

  reading.engine = engine_on_stack(traceback, tables.adapters());
  const Manifest* first_asked = reading.engine != nullptr ? reading.engine : launched;
  Strings messages;
  const auto& chain = traceback.chain();
  for (auto each = chain.rbegin(); each != chain.rend(); ++each) {
    // A row's group, or a cut, could part a secret from what it is known by.
    const std::string message = secrets.masked(each->message);
    const auto match = tables.find({message}, {}, first_asked);
    const Role role = match ? match->error.role : Role::cause;
    if (role == Role::cause) {
      messages.push_back(message);
      reading.exception = &*each;
    } else if (reading.exception == nullptr && reading.kind == Kind::harmless) {
      if (role == Role::harmless) return reading;
      reading.kind = Kind::consequence;
    }
    if (each + 1 != chain.rend() && role == Role::cause && !follows_from(*each, each[1])) break;
  }
  if (reading.exception == nullptr) {
    reading.exception = &chain.back();
    return reading;
  }
  reading.match = tables.find(messages, {frames_text(traceback), other_lines}, first_asked);
  // A package that is missing is no refusal, whatever the engine goes on to make of it.
  if (exception_type_in(reading.exception->message) == "ModuleNotFoundError" &&
      !reading.has_cause(Cause::shadowed_module)) {
    reading.match.reset();
  }
  reading.kind = Kind::reason;
  return reading;
}

Reading read_passage(const LoggedFailure& failure, const LaunchTables& tables,
                     const Manifest* launched, const Secrets& secrets) {
  Reading reading{.failure = &failure};
  Strings texts;
  for (const LogLine& line : failure.lines) texts.push_back(line.text);
  reading.match = tables.find({secrets.masked(join(texts, "\n"))}, {}, launched);
  if (!reading.match) return reading;
  const Role role = reading.match->error.role;
  reading.kind = role == Role::cause      ? Kind::reason
                 : role == Role::harmless ? Kind::harmless
                                          : Kind::consequence;
  reading.engine = reading.match->engine;
  if (role != Role::cause) reading.match.reset();
  return reading;
}

Reading read_failure(const LoggedFailure& failure, const LaunchTables& tables,
                     const Manifest* launched, const Secrets& secrets,
                     std::string_view other_lines) {
  Reading reading = failure.traceback
                        ? read_traceback(failure, tables, launched, secrets, other_lines)
                        : read_passage(failure, tables, launched, secrets);
  for (const Cause cause : {Cause::crash, Cause::killed, Cause::illegal_instruction}) {
    if (reading.has_cause(cause)) reading.kind = Kind::death;
  }
  return reading;
}

bool was_got_over(const Reading& reading) {
  return reading.kind == Kind::harmless ||
         (reading.failure->progress_after >= LogReader::going_on && !reading.is_uncaught());
}

// Whether a log shows by this that something ended.
bool is_an_end(const Reading& reading) {
  const LoggedFailure& failure = *reading.failure;
  if (failure.follows_stop && reading.kind != Kind::death && !reading.is_uncaught()) return false;
  if (reading.kind == Kind::unclear) {
    return failure.wording == Wording::error && failure.progress_after == 0;
  }
  if (failure.is_followed_by_request && !reading.is_uncaught()) return false;
  if (reading.kind == Kind::consequence) return true;
  if (reading.kind == Kind::death) return !was_got_over(reading);
  // An engine's refusal may be followed by a few lines of help.
  const bool is_refusal = reading.match && reading.match->engine != nullptr;
  return !was_got_over(reading) &&
         (reading.is_uncaught() || is_refusal || failure.progress_after < 3);
}

// Without prefixes, only its first frame shows that a traceback is another process's.
std::string process_of(const Reading& reading) {
  const LoggedFailure& failure = *reading.failure;
  const bool is_child = failure.source.empty() && reading.exception != nullptr &&
                        failure.traceback->is_of_child_process();
  if (is_child) return "child " + std::to_string(reading.exception->place.number);
  return replace_all(replace_all(failure.source, "stdout ", ""), "stderr ", "");
}

bool leads_to(const Reading& earlier, const Reading& death) {
  const std::string& words = death.match->error.lines;
  if (death.has_cause(Cause::killed)) return true;  // That is how a parent clears up.
  return explains_crash(earlier, contains_any(words, {"Abort", "ABRT", "134", "-6", "terminate"}));
}

// Goes back from the end of the log for as long as what it finds was brought about by something
// earlier.
class Search {
 public:
  // False when nothing earlier can matter.
  bool take(const Reading& reading, bool is_close) {
    if (reading.kind == Kind::consequence) result_.has_consequences = true;
    if (reading.has_cause(Cause::killed)) result_.tells_of_kill = true;
    if (!has_reading_) return replace(reading);
    const Reading& later = result_.reading;
    if (reading.kind == Kind::consequence || reading.kind == Kind::unclear) {
      return later.kind != Kind::reason || is_close;
    }
    if (later.kind == Kind::consequence) return replace(reading);
    if (later.kind == Kind::unclear) {
      // A process that dies and is followed by an error of another kind has been got over.
      const bool is_linked = result_.has_consequences || reading.kind == Kind::reason;
      return (is_close || result_.has_consequences) && is_linked && replace(reading);
    }
    if (!is_close) return false;
    if (later.kind == Kind::death) {
      return reading.kind == Kind::death ? !later.has_cause(Cause::killed) || replace(reading)
                                         : leads_to(reading, later) && replace(reading);
    }
    // A process that fails again has got over its earlier failure.
    if (processes_.contains(process_of(reading))) return true;
    return reading.kind == Kind::reason ? replace(reading) : true;
  }

  std::optional<RootCause> result() const {
    return has_reading_ ? std::optional(result_) : std::nullopt;
  }

 private:
  bool replace(const Reading& reading) {
    has_reading_ = true;
    result_.reading = reading;
    if (reading.kind == Kind::reason) processes_.insert(process_of(reading));
    return true;
  }

  RootCause result_;
  bool has_reading_ = false;
  std::set<std::string> processes_;
};

}  // namespace

LaunchTables::LaunchTables(const Manifests& adapters, const std::string& common_file)
    : adapters_(adapters) {
  for (const auto& adapter : adapters) {
    if (!adapter->errors.empty()) tables_.emplace_back(adapter.get(), ErrorTable(adapter->errors));
  }
  tables_.emplace_back(nullptr, ErrorTable({common_file}));
}

std::optional<LaunchTables::Match> LaunchTables::find(const Strings& messages,
                                                      const LaunchContext& context,
                                                      const Manifest* engine) const {
  // Any table's cause comes before another's word that the passage is a mere consequence.
  std::optional<Match> other;
  for (const bool is_own : {true, false}) {
    for (const auto& [owner, table] : tables_) {
      if ((owner != nullptr && owner == engine) != is_own) continue;
      const auto error = table.find_in_launch(messages, context);
      if (error && error->role == Role::cause) return Match{*error, owner};
      if (error && !other) other = {*error, owner};
    }
  }
  return other;
}

bool explains_crash(const Reading& reason, bool is_abort) {
  // An engine may go on from its own refusal to use the null pointer that it was left with.
  const bool has_just_refused =
      reason.match && reason.match->engine != nullptr && reason.failure->progress_after == 0;
  return reason.kind == Kind::reason && (is_abort || has_just_refused || reason.is_uncaught() ||
                                         reason.has_cause(Cause::out_of_memory));
}

std::optional<RootCause> find_root_cause(const LogReader& log, const LaunchTables& tables,
                                         const Manifest* launched_engine, bool has_failed) {
  Search search;
  const std::string other_lines = lines_outside_tracebacks(log);
  int progress_since = 0;  // Between a failure and the next one that counts.
  for (auto each = log.failures().rbegin(); each != log.failures().rend(); ++each) {
    const Reading reading =
        read_failure(*each, tables, launched_engine, log.secrets(), other_lines);
    const bool is_first = !search.result();
    const bool counts = is_first ? is_an_end(reading) || (has_failed && !was_got_over(reading))
                                 : !was_got_over(reading) || reading.kind == Kind::consequence;
    if (counts && !search.take(reading, progress_since <= LogReader::going_on)) break;
    if (counts && search.result()->reading.failure == &*each) progress_since = 0;
    progress_since += each->progress_before;
  }
  return search.result();
}

}  // namespace archreg
