#include "check/launch.hpp"

#include <fmt/format.h>

#include "diagnosis/engine_program.hpp"
#include "model/hub_cache.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_assignment(const std::string& word) {
  const std::size_t end = word.find_first_of("=/-. ");
  return end != 0 && end != std::string::npos && word[end] == '=';
}

void drop_first(Strings& words, std::size_t count) {
  words.erase(words.begin(), words.begin() + static_cast<long>(count));
}

[[noreturn]] void throw_unknown_launch(const Strings& words, const Manifests& adapters) {
  Strings known;
  for (const auto& adapter : adapters)
    std::ranges::copy(adapter->programs, std::back_inserter(known));
  const auto module = python_module(words);
  throw UsageError(fmt::format(
      "no adapter knows the launch '{}{}'; after -- give one of {}, or the engine's arguments "
      "alone",
      file_name(words[0]), module.empty() ? "" : " -m " + module[0], join(known, ", ")));
}

// Gives the value of the last of `options`, as the engines do, and takes all of them out.
std::string take_option(Strings& words, const Strings& options) {
  std::string value;
  Strings others;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos && has(options, word.substr(0, equals + 1))) {
      value = word.substr(equals + 1);
    } else if (has(options, word) && index + 1 < words.size()) {
      value = words[++index];
    } else {
      others.push_back(word);
    }
  }
  words = std::move(others);
  return value;
}

// Only the engine knows which options take a value. So past the first word, the model is a path
// that follows some other value, or a model's folder at the end.
std::string take_positional_model(Strings& words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word->starts_with('-')) continue;
    const bool names_path = is_folder(*word) || (contains(*word, "/") && !contains(*word, "="));
    if (word == words.begin() || (names_path && !word[-1].starts_with('-')) ||
        (word + 1 == words.end() && exists(*word + "/config.json"))) {
      std::string model = *word;
      words.erase(word);
      return model;
    }
  }
  return {};
}

// Of several cached GGUFs, the engine takes the usual one.
std::string take_hub_model(Strings& words, const LaunchSyntax& syntax,
                           const Environment& environment) {
  std::string name = take_option(words, syntax.hub_options);
  const std::string file = take_option(words, syntax.hub_file_options);
  if (name.empty()) return name;
  if (!file.empty()) return name.substr(0, name.find(':')) + ":" + file;
  if (contains(name, ":") || syntax.usual_quant.empty()) return name;
  try {
    find_in_hub_cache(name + ":" + syntax.usual_quant, environment);
    return name + ":" + syntax.usual_quant;
  } catch (const UsageError&) {
    return name;
  }
}

void take_model(Strings words, Environment environment, Launch& launch) {
  const LaunchSyntax& syntax = launch.manifest->launch;
  launch.model = take_option(words, syntax.model_options);
  for (const auto& [name, value] : Environment(launch.variables)) environment.set(name, value);
  if (std::string name = take_hub_model(words, syntax, environment); !name.empty()) {
    launch.model = std::move(name);
    launch.names_repository = true;
  }
  if (launch.model.empty() && (!syntax.subcommands.empty() || syntax.model_options.empty())) {
    launch.model = take_positional_model(words);
  }
  const std::string revision = take_option(words, syntax.revision_options);
  if (!launch.model.empty() && !revision.empty() && !exists(launch.model)) {
    launch.model += "@" + revision;
  }
  launch.arguments = std::move(words);
}

}  // namespace

Launch parse_launch(const Strings& words, const Manifests& adapters,
                    const Environment& environment) {
  Launch launch;
  Strings rest = words;
  while (rest.size() > 1 && (is_assignment(rest[0]) || has({"env", "exec"}, rest[0]))) {
    if (is_assignment(rest[0])) launch.variables.push_back(rest[0]);
    drop_first(rest, 1);
  }
  const EngineProgram program = engine_program(rest, adapters);
  if (program.engine == nullptr) throw_unknown_launch(rest, adapters);
  launch.manifest = program.engine;
  launch.program = rest[0];
  drop_first(rest, rest.size() - program.arguments.size());
  const LaunchSyntax& syntax = launch.manifest->launch;
  if (!rest.empty() && has(syntax.subcommands, rest[0])) {
    drop_first(rest, 1);
  } else if (!syntax.subcommands.empty() && !program.is_module) {
    throw UsageError(fmt::format("archreg rehearses only '{} {}'", file_name(launch.program),
                                 join(syntax.subcommands, "' and '")));
  }
  take_model(rest, environment, launch);
  if (launch.model.empty()) {
    throw UsageError(fmt::format(
        "the launch names no local model; put it {}, or use 'archreg check MODEL -- ARGUMENT...'",
        syntax.subcommands.empty() && !syntax.model_options.empty()
            ? "after " + syntax.model_options[0]
            : "before the options"));
  }
  const std::string name = file_name(launch.program);
  if (!launch.arguments.empty() && !syntax.programs.empty() && !has(syntax.programs, name) &&
      !program.is_module) {
    throw UsageError(
        fmt::format("archreg judges only the arguments of {}, not those of {}; give them as "
                    "'archreg check MODEL -- ARGUMENT...'",
                    join(syntax.programs, " and "), name));
  }
  return launch;
}

}  // namespace archreg
