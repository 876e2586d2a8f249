#include "diagnosis/log/check_line.hpp"

#include <utility>

#include "diagnosis/engine_program.hpp"
#include "diagnosis/log/echoed_words.hpp"
#include "diagnosis/log/logged_arguments.hpp"
#include "support/secret_forms.hpp"

namespace archreg {
namespace {

EngineLaunch launch_of(const Manifest& engine, const std::string& model) {
  EngineLaunch launch{.engine = &engine, .model = model, .is_whole = false};
  if (engine.programs.empty()) return launch;
  launch.words = {engine.programs[0]};
  const LaunchSyntax& syntax = engine.launch;
  const Strings& before = syntax.subcommands.empty() ? syntax.model_options : syntax.subcommands;
  if (!before.empty()) launch.words.push_back(before[0]);
  launch.words.push_back(model.empty() ? "MODEL" : model);
  return launch;
}

using TellingLines = std::vector<const LogLine*>;
constexpr long most_telling_lines = 400;

// A script echoes a launch before it starts. The nearest line is first.
TellingLines lines_before(const LogStory& story) {
  const LogLine* const first = story.outcome().attempt->lines.front();
  TellingLines lines;
  for (const LogLine* line = first;
       line != story.lines().data() && std::ssize(lines) < most_telling_lines;) {
    if (--line; line->unit == first->unit) lines.push_back(line);
  }
  return lines;
}

// An engine tells of its launch as it starts, and of its GPU also as it fails.
TellingLines own_lines(const LogStory& story) {
  TellingLines lines = story.outcome().attempt->lines;
  if (std::ssize(lines) > 2 * most_telling_lines)
    lines.erase(lines.begin() + most_telling_lines, lines.end() - most_telling_lines);
  return lines;
}

std::optional<Pattern::Match> first_match(const Pattern& pattern, const TellingLines& lines) {
  if (pattern.empty()) return std::nullopt;
  for (const LogLine* line : lines) {
    if (auto match = pattern.find(line->text)) return match;
  }
  return std::nullopt;
}

std::string first_value(const Pattern& pattern, const TellingLines& lines) {
  const auto match = first_match(pattern, lines);
  return match ? join({match->groups.begin() + 1, match->groups.end()}, "") : "";
}

bool sets_variable(const std::string& word) {
  static const Pattern assignment(R"(^[A-Za-z_]\w*=)");
  return assignment.find(word).has_value();
}

// As far as a line tells without the engine's parser.
std::string model_among(std::span<const std::string> arguments, const LaunchSyntax& syntax) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    for (const std::string& option : syntax.model_options) {
      if (option.ends_with('=') && arguments[at].starts_with(option))
        return arguments[at].substr(option.size());
      if (arguments[at] == option && at + 1 < arguments.size()) return arguments[at + 1];
    }
  }
  const bool is_positional = arguments.size() > 1 && has(syntax.subcommands, arguments[0]) &&
                             !arguments[1].starts_with('-');
  return is_positional ? arguments[1] : "";
}

// A trace shows `A=1 program` as two lines, so a bare assignment holds for the next command alone.
Environment traced_variables(const TellingLines& lines) {
  Environment exported;
  Environment assigned;
  Strings for_command;
  bool follows_command = false;
  for (const LogLine* line : lines) {
    const Strings words = echoed_words(line->text).value_or(Strings{});
    if (words.empty()) continue;
    if (std::exchange(follows_command, false)) for_command.clear();
    if (words.size() == 1 && sets_variable(words[0])) {
      for_command.push_back(words[0]);
      for (const auto& [name, value] : Environment(words)) {
        assigned.set(name, value);
        if (exported.find(name)) exported.set(name, value);
      }
      continue;
    }
    follows_command = true;
    for (const std::string& word : words) {
      const std::string name = word.substr(0, word.find('='));
      const auto value = name == word ? assigned.find(name) : word.substr(name.size() + 1);
      if (words[0] == "export" && value) exported.set(name, *value);
      if (words[0] == "unset") exported.unset(name);
    }
  }
  for (const auto& [name, value] : Environment(for_command)) exported.set(name, value);
  return exported;
}

// Only the engine's own are taken: the others are about that host, and some would run code here.
Strings echoed_variables(const EngineLaunch& launch, TellingLines lines, const LogLine* last) {
  std::erase_if(lines, [&](const LogLine* line) { return line > last; });
  std::ranges::sort(lines);
  Environment all = traced_variables(lines);
  for (const auto& [name, value] : Environment(launch.variables)) all.set(name, value);
  Strings variables = all.assignments();
  const std::string prefix = launch.engine->variable_prefix();
  std::erase_if(variables, [&](const std::string& each) { return !each.starts_with(prefix); });
  return variables;
}

// Only the nearest is this launch's.
std::optional<EngineLaunch> echoed_launch(const TellingLines& lines, const Manifests& adapters) {
  for (const LogLine* line : lines) {
    const std::string& text = line->text;
    if (!starts_with_any(text, {"+ ", "$ "}) ||
        launch_in_command(split(text, " "), adapters).engine == nullptr) {
      continue;
    }
    EngineLaunch launch = launch_in_command(echoed_words(text).value_or(Strings{}), adapters);
    if (launch.engine == nullptr) break;
    launch.variables = echoed_variables(launch, lines, line);
    return launch;
  }
  return std::nullopt;
}

EngineLaunch recorded_launch(const Manifest& engine, const TellingLines& lines,
                             const LogGuide& guide) {
  const LaunchRecord& record = guide.record_of(&engine);
  const LoggedArguments logged = arguments_in(first_value(record.arguments, lines), record);
  const bool has_list = !logged.model.empty();
  EngineLaunch launch =
      launch_of(engine, has_list ? logged.model : first_value(guide.logged_model(engine), lines));
  launch.variables = echoed_variables(launch, lines, std::ranges::max(lines));
  if (has_list) {
    launch.words.insert(launch.words.end(), logged.words.begin(), logged.words.end());
    launch.is_whole = logged.is_whole;
    return launch;
  }
  for (const auto& [words, pattern] : record.options) {
    if (const auto match = first_match(pattern, lines)) {
      for (const std::string& word : split(words, " ")) launch.words.push_back(match->format(word));
    }
  }
  return launch;
}

std::string logged_release(const Manifest& engine, const TellingLines& lines,
                           const LogGuide& guide) {
  const LaunchRecord& record = guide.record_of(&engine);
  const std::string version = first_value(record.version, lines);
  if (version.empty()) return {};
  std::string name = engine.kind;
  for (const auto& [build, pattern] : record.builds) {
    if (first_match(pattern, lines)) name = build;
  }
  return name + "@" + version;
}

LoggedGpu logged_gpu(const Manifest& engine, const TellingLines& lines, const LogGuide& guide) {
  const auto value_of = [&](Pattern LaunchRecord::* pattern) {
    const std::string own = first_value(guide.record_of(&engine).*pattern, lines);
    return own.empty() ? first_value(guide.record_of(nullptr).*pattern, lines) : own;
  };
  return {value_of(&LaunchRecord::device), value_of(&LaunchRecord::memory),
          value_of(&LaunchRecord::capability), value_of(&LaunchRecord::devices)};
}

std::string shell_line(const Strings& words, const EngineLaunch& launch, Secrets& secrets) {
  secrets.learn_arguments(launch.words);
  secrets.learn(Environment(launch.variables));
  Strings shown;
  for (const std::string& word : words) {
    // Quoting would hide a secret that has a quote in it.
    const std::string masked = secrets.masked(word);
    shown.push_back(masked == mask_text ? masked : shell_word(masked));
  }
  return join(shown, " ");
}

}  // namespace

EngineLaunch launch_in_command(const Strings& command, const Manifests& adapters) {
  for (auto word = command.begin(); word != command.end(); ++word) {
    const auto [engine, arguments, is_module, is_command] =
        engine_program({word, command.end()}, adapters);
    if (engine == nullptr) continue;
    // A program's name may also be a mere argument, as after `pip install`.
    const Strings& subcommands = engine->launch.subcommands;
    if (is_module || is_command ||
        (!arguments.empty() &&
         (subcommands.empty() ? arguments[0].starts_with('-') : has(subcommands, arguments[0])))) {
      const auto before =
          std::find_if_not(std::make_reverse_iterator(word), command.rend(), sets_variable);
      return {engine.get(),
              {word, command.end()},
              model_among(arguments, engine->launch),
              {before.base(), word}};
    }
  }
  return {};
}

bool is_engines_command(const Strings& command, const Manifests& adapters) {
  const EngineLaunch launch = launch_in_command(command, adapters);
  // A script's command line starts with its interpreter.
  const std::size_t before = command.size() - launch.words.size();
  return launch.engine != nullptr &&
         (before == 0 || (before == 1 && contains(command[0], "python")));
}

EngineLaunch launch_in_log(const LogStory& story, const Manifest* engine) {
  if (story.outcome().attempt == nullptr) return {};
  const LogGuide& guide = story.guide();
  TellingLines lines = own_lines(story);
  std::ranges::copy(lines_before(story), std::back_inserter(lines));
  std::optional<EngineLaunch> launch = echoed_launch(lines, guide.adapters());
  if (!launch || (engine != nullptr && launch->engine != engine)) {
    if (engine == nullptr) return {};
    launch = recorded_launch(*engine, lines, guide);
  }
  launch->release = logged_release(*launch->engine, lines, guide);
  launch->gpu = options_for(logged_gpu(*launch->engine, lines, guide));
  return *launch;
}

std::string check_line(const EngineLaunch& launch, Secrets secrets) {
  Strings words{"archreg", "check"};
  if (!launch.release.empty()) words.insert(words.end(), {"--engine", launch.release});
  std::ranges::copy(launch.gpu.options, std::back_inserter(words));
  words.emplace_back(launch.words.empty() ? "MODEL" : "--");
  if (!launch.words.empty()) std::ranges::copy(launch.variables, std::back_inserter(words));
  std::ranges::copy(launch.words, std::back_inserter(words));
  return shell_line(words, launch, secrets);
}

std::string fit_line(const EngineLaunch& launch, Secrets secrets) {
  Strings words{"archreg", "fit", launch.model.empty() ? "MODEL" : launch.model};
  const std::string& kind = launch.engine->kind;
  if (!launch.release.empty()) {
    words.insert(words.end(), {"--engine", launch.release});
  } else if (!launch.words.empty() && contains(launch.words[0], "/")) {
    words.insert(words.end(), {"--engine", kind + "=" + launch.words[0]});
  } else {
    words.insert(words.end(), {"--plugin", kind});
  }
  // How many it takes is for `fit` to say.
  const Strings& gpu = launch.gpu.options;
  words.insert(words.end(), gpu.begin(), std::ranges::find(gpu, "--devices"));
  return shell_line(words, launch, secrets);
}

}  // namespace archreg
