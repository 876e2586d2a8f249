#include "diagnosis/log/check_line.hpp"

#include "diagnosis/engine_program.hpp"
#include "diagnosis/error_table.hpp"
#include "support/secret_forms.hpp"

namespace archreg {
namespace {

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
    const auto [engine, arguments, is_module] = engine_program({word, command.end()}, adapters);
    if (engine == nullptr) continue;
    // A program's name may also be a mere argument, as after `pip install`.
    const Strings& subcommands = engine->launch.subcommands;
    if (is_module ||
        (!arguments.empty() &&
         (subcommands.empty() ? arguments[0].starts_with('-') : has(subcommands, arguments[0])))) {
      return {engine.get(), {word, command.end()}};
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

std::string check_line(const EngineLaunch& launch, Secrets secrets) {
  secrets.learn_arguments(launch.words);
  std::string line = launch.words.empty() ? "archreg check MODEL" : "archreg check --";
  for (const std::string& word : launch.words) {
    // Quoting would hide a secret that has a quote in it.
    const std::string masked = secrets.masked(word);
    line += " " + (masked == mask_text ? masked : shell_word(masked));
  }
  return line;
}

}  // namespace archreg
