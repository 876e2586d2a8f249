#include "diagnosis/log/check_line.hpp"

#include "diagnosis/error_table.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool starts_engine(const Strings& words, const Manifest& engine) {
  if (words.size() < 2) return false;
  const LaunchSyntax& syntax = engine.launch;
  if (file_name(words[0]).starts_with("python")) {
    return words.size() > 2 && words[1] == "-m" && has(syntax.modules, words[2]);
  }
  return has(engine.programs, file_name(words[0])) &&
         (syntax.subcommands.empty() ? words[1].starts_with('-')
                                     : has(syntax.subcommands, words[1]));
}

EngineLaunch launch_of(const Manifest& engine, const std::string& model) {
  EngineLaunch launch{.engine = &engine, .is_whole = false};
  if (engine.programs.empty()) return launch;
  launch.words = {engine.programs[0]};
  const LaunchSyntax& syntax = engine.launch;
  const Strings& before = syntax.subcommands.empty() ? syntax.model_options : syntax.subcommands;
  if (!before.empty()) launch.words.push_back(before[0]);
  launch.words.push_back(model.empty() ? "MODEL" : model);
  return launch;
}

}  // namespace

EngineLaunch launch_in_command(const Strings& command, const Manifests& adapters) {
  for (auto word = command.begin(); word != command.end(); ++word) {
    const Strings start(word, word + std::min<long>(3, command.end() - word));
    for (const auto& adapter : adapters) {
      if (starts_engine(start, *adapter)) return {adapter.get(), {word, command.end()}};
    }
  }
  return {};
}

EngineLaunch launch_in_log(const std::string& opening, const Manifest* engine,
                           const Manifests& adapters) {
  for (const std::string& line : split(opening, "\n")) {
    // A line with a shell's own syntax in it cannot be split at spaces.
    const bool is_plain = line.find_first_of("'\"\\|;&<>`", 2) == std::string::npos;
    if (!starts_with_any(line, {"+ ", "$ "}) || !is_plain) continue;
    if (EngineLaunch launch = launch_in_command(split(line, " "), adapters); launch.engine) {
      return launch;
    }
  }
  for (const auto& adapter : adapters) {
    if (adapter->launch.logged_model.empty()) continue;
    const std::string model = first_group(adapter->launch.logged_model, opening);
    if (!model.empty()) return launch_of(*adapter, model);
  }
  return engine != nullptr ? launch_of(*engine, "") : EngineLaunch{};
}

std::string check_line(const EngineLaunch& launch) {
  std::string line = launch.words.empty() ? "archreg check MODEL" : "archreg check --";
  for (const std::string& word : launch.words) line += " " + shell_word(word);
  return line;
}

}  // namespace archreg
