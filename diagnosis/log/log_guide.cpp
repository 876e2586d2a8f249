#include "diagnosis/log/log_guide.hpp"

#include "config/manifest_section.hpp"

namespace archreg {
namespace {

// A line that lists an engine's settings may hold any words further on.
constexpr std::size_t searched_bytes = 400;

// How shells and wrappers say, in any language, that they cannot run a program. The common table of
// errors has a row of the same shape.
constexpr const char* cannot_be_run =
    R"(^(?:\S+?(?::|：)\D{0,20}\d+\D{0,8}?(?::|：) ?(?:exec: )?|.*execve\(\): |)"
    R"(\S*\b(?:nohup|env|timeout|setsid|stdbuf|sudo|bash|sh): (?:[^':]{0,60}?(?:'|‘))?))"
    R"(PROGRAM(?:'|’)? ?: (?!error)\D{4,80}$|^PROGRAM: command not found|)"
    R"((?:command not found: |Failed to spawn: `|^')PROGRAM(?:$|`|' is not recognized))";

std::optional<LaunchPhase> read_phase(const ManifestSection& section) {
  if (section.text("phase").empty()) return std::nullopt;
  Strings names;
  for (const LaunchPhaseWords& phase : launch_phases) names.emplace_back(phase.name);
  return static_cast<LaunchPhase>(std::ranges::find(names, section.one_of("phase", names)) -
                                  names.begin());
}

EventRow read_event(const ManifestSection& section, const Manifest* engine) {
  static const Strings marks{"sign",      "start", "server",  "follower", "wait",     "loaded",
                             "listening", "ready", "serving", "stop",     "farewell", "fatal"};
  section.require("says");
  for (const std::string& phrase : section.texts("says")) {
    if (phrase.size() < PhraseFinder::shortest) {
      section.refuse("says", "a phrase needs at least 5 characters");
    }
  }
  EventRow row{.engine = engine,
               .phase = read_phase(section),
               .pattern = Pattern(section, "match"),
               .text = section.text("text"),
               .remedy = section.text("remedy"),
               .names_engine = !section.flag("shared")};
  for (const std::string& name : section.names("is")) {
    section.check_choice("is", name, marks);
    row.marks.push_back(static_cast<Mark>(std::ranges::find(marks, name) - marks.begin()));
  }
  if (!row.phase) section.require("is");
  return row;
}

PlaceRow read_place(const ManifestSection& section, const Manifest* engine) {
  section.require("at");
  PlaceRow row{.engine = engine,
               .at = Pattern(section, "at"),
               .raises = Pattern(section, "raises"),
               .phase = read_phase(section),
               .cause = cause_named(section.text("cause")),
               .code = section.text("code"),
               .remedy = section.text("remedy"),
               .fix = section.text("fix")};
  if (!section.text("cause").empty()) {
    if (!row.cause) section.refuse("cause", "there is no such cause");
    section.require("code");
  }
  return row;
}

std::map<std::string, std::string> read_texts(const YamlDocument& document,
                                              const ManifestSection& owner, const std::string& key,
                                              const YAML::Node& node) {
  if (node && !node.IsMap()) owner.refuse(key, "expected lines of NAME: TEXT");
  std::map<std::string, std::string> texts;
  for (const auto& entry : node) {
    texts[entry.first.Scalar()] = YamlDocument::scalar(entry.second, document.place(entry.first));
  }
  return texts;
}

LaunchRecord::Patterns read_patterns(const YamlDocument& document, const ManifestSection& owner,
                                     const std::string& key, const YAML::Node& node) {
  LaunchRecord::Patterns patterns;
  for (const auto& [name, text] : read_texts(document, owner, key, node)) {
    try {
      patterns.emplace_back(name, Pattern(text));
    } catch (const UsageError& error) {
      owner.refuse(key, error.what());
    }
  }
  return patterns;
}

LaunchRecord read_record(const YamlDocument& document, const YAML::Node& node) {
  const ManifestSection section(
      document, node,
      {"version", "builds", "device", "memory", "capability", "devices", "options", "arguments",
       "model_keys", "left_out", "repeated", "defaults"});
  return {.version = Pattern(section, "version"),
          .builds = read_patterns(document, section, "builds", node["builds"]),
          .device = Pattern(section, "device"),
          .memory = Pattern(section, "memory"),
          .capability = Pattern(section, "capability"),
          .devices = Pattern(section, "devices"),
          .options = read_patterns(document, section, "options", node["options"]),
          .arguments = Pattern(section, "arguments"),
          .model_keys = section.names("model_keys"),
          .left_out = section.names("left_out"),
          .repeated = section.names("repeated"),
          .defaults = read_texts(document, section, "defaults", node["defaults"])};
}

}  // namespace

LogGuide::LogGuide(Manifests adapters, const std::string& common_file)
    : adapters_(std::move(adapters)) {
  for (const auto& adapter : adapters_) add_manifest(*adapter);
  read_file(common_file, nullptr);
  finder_.emplace(phrases_);
}

void LogGuide::add_event(const Strings& phrases, EventRow row) {
  for (const std::string& phrase : phrases) {
    phrases_.push_back(phrase);
    event_of_phrase_.push_back(events_.size());
    // A phrase that needs its pattern may be in every line.
    const bool is_milestone =
        row.is(Mark::start) || row.is(Mark::ready) || row.is(Mark::stop) || row.is(Mark::farewell);
    if (is_milestone && row.pattern.empty()) add_once(milestones_, phrase);
  }
  events_.push_back(std::move(row));
}

void LogGuide::add_manifest(const Manifest& engine) {
  const LaunchSyntax& launch = engine.launch;
  // A web framework's words may be among these, so a guide's own phrases are better signs.
  const bool is_sign = launch.guide.empty();
  add_event(launch.ready,
            {.engine = &engine, .marks = {Mark::ready, Mark::server}, .names_engine = is_sign});
  add_event(launch.stopping, {.engine = &engine, .marks = {Mark::stop}, .names_engine = is_sign});
  for (const std::string& program : engine.programs) {
    add_event({"usage: " + program}, {.engine = &engine, .marks = {Mark::sign}});
    add_event({program + ": error: "}, {.engine = &engine, .marks = {Mark::fatal}});
    if (program.size() + 1 < PhraseFinder::shortest) continue;
    add_event({program + ":", program + "'", program + "’", program + "`", program + " :",
               "found: " + program},
              {.engine = &engine,
               .marks = {Mark::fatal},
               .pattern = Pattern(
                   replace_all(cannot_be_run, "PROGRAM", R"((?:\S*/)?\Q)" + program + R"(\E)"))});
  }
  if (!engine.package.empty()) {
    add_event({"from '" + engine.package + "'"}, {.engine = &engine, .marks = {Mark::sign}});
  }
  records_[&engine] = {};
  logged_models_[&engine] = Pattern(launch.logged_model);
  if (!launch.guide.empty()) read_file(launch.guide, &engine);
}

void LogGuide::read_file(const std::string& file, const Manifest* engine) {
  const YamlDocument document(YamlDocument::read_text(file, "guide to logs"), file);
  const YAML::Node& root = document.root();
  const ManifestSection top(document, root, {"events", "places", "fixes", "record"});
  for (const char* key : {"events", "places"}) {
    if (root[key] && !root[key].IsSequence()) top.refuse(key, "expected a list of rows");
  }
  for (const YAML::Node& node : root["events"]) {
    const ManifestSection section(document, node,
                                  {"says", "match", "is", "phase", "text", "remedy", "shared"});
    add_event(section.texts("says"), read_event(section, engine));
  }
  for (const YAML::Node& node : root["places"]) {
    places_.push_back(read_place(
        {document, node, {"at", "raises", "phase", "cause", "code", "remedy", "fix"}}, engine));
  }
  for (const auto& [name, text] : read_texts(document, top, "fixes", root["fixes"])) {
    fixes_[{engine, name}] = text;
  }
  records_[engine] = root["record"] ? read_record(document, root["record"]) : LaunchRecord{};
}

std::vector<LogGuide::Event> LogGuide::events_in(std::string_view line) const {
  std::vector<Event> found;
  if (!finder_) return found;
  for (const PhraseFinder::Hit& hit : finder_->all_in(line.substr(0, searched_bytes))) {
    const EventRow& row = events_[event_of_phrase_[hit.phrase]];
    // A script that waits for the words quotes them.
    const bool is_quoted = hit.position > 0 && contains("'\"`", line.substr(hit.position - 1, 1));
    if ((is_quoted && row.is(Mark::ready)) || (!found.empty() && found.back().row == &row))
      continue;
    if (auto match = row.pattern.find(line)) found.push_back({&row, std::move(*match)});
  }
  return found;
}

std::string LogGuide::fix(const std::string& name, const Manifest* engine) const {
  auto found = fixes_.find({engine, name});
  if (found == fixes_.end()) found = fixes_.find({nullptr, name});
  return found != fixes_.end() ? found->second : "";
}

}  // namespace archreg
