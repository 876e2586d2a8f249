#pragma once

#include <map>

#include "config/manifest.hpp"
#include "diagnosis/cause.hpp"
#include "diagnosis/log/launch_phase.hpp"
#include "diagnosis/log/phrase_finder.hpp"
#include "diagnosis/pattern.hpp"

namespace archreg {

// What a line may show of a launch. docs/adapters.md describes each.
enum class Mark {
  sign,
  start,
  server,
  follower,
  wait,
  loaded,
  listening,
  ready,
  serving,
  stop,
  farewell,
  fatal
};

// In each kind of row, a null `engine` stands for all of them.
struct EventRow {
  const Manifest* engine = nullptr;
  std::vector<Mark> marks;
  std::optional<LaunchPhase> phase;  // If it has one, it is a step.
  Pattern pattern;
  std::string text;
  std::string remedy;
  bool names_engine = true;  // No other program says it.

  bool is(Mark mark) const { return std::ranges::find(marks, mark) != marks.end(); }
};

struct PlaceRow {
  const Manifest* engine = nullptr;
  Pattern at;
  Pattern raises;
  std::optional<LaunchPhase> phase;
  std::optional<Cause> cause;
  std::string code;
  std::string remedy;
  std::string fix;
};

// Where an engine's output tells how it was launched.
struct LaunchRecord {
  using Patterns = std::vector<std::pair<std::string, Pattern>>;

  Pattern version;
  Patterns builds;  // By the name of a recipe other than the usual one.
  Pattern device;
  Pattern memory;
  Pattern capability;
  Pattern devices;
  Patterns options;  // By the words that a line stands for, where there is no list of `arguments`.
  Pattern arguments;
  Strings model_keys;
  Strings left_out;
  Strings repeated;  // The option is given once for each item of such a list.
  std::map<std::string, std::string> defaults;  // If it has any, no other key is carried over.
};

// The adapters' guides to their engines' logs, and the one for any log.
class LogGuide {
 public:
  struct Event {
    const EventRow* row;
    Pattern::Match match;
  };

  // Throws UsageError, with the file, the line and the key.
  LogGuide(Manifests adapters, const std::string& common_file);

  const Manifests& adapters() const { return adapters_; }
  const Strings& milestones() const { return milestones_; }  // They start or end a launch.
  std::vector<Event> events_in(std::string_view line) const;
  const std::vector<PlaceRow>& places() const { return places_; }  // The common ones come last.
  std::string fix(const std::string& name, const Manifest* engine) const;  // Empty if unknown.
  const LaunchRecord& record_of(const Manifest* engine) const { return records_.at(engine); }
  const Pattern& logged_model(const Manifest& engine) const { return logged_models_.at(&engine); }

 private:
  void add_event(const Strings& phrases, EventRow row);
  void add_manifest(const Manifest& engine);
  void read_file(const std::string& file, const Manifest* engine);

  Manifests adapters_;
  std::vector<EventRow> events_;
  Strings phrases_;
  std::vector<std::size_t> event_of_phrase_;
  std::optional<PhraseFinder> finder_;
  Strings milestones_;
  std::vector<PlaceRow> places_;
  std::map<std::pair<const Manifest*, std::string>, std::string> fixes_;
  std::map<const Manifest*, LaunchRecord> records_;
  std::map<const Manifest*, Pattern> logged_models_;
};

}  // namespace archreg
