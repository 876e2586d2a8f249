#include "check/launch.hpp"

#include <fmt/format.h>

#include "check/launch_options.hpp"
#include "diagnosis/engine_program.hpp"
#include "model/gguf_choice.hpp"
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
  for (const auto& adapter : adapters) {
    std::ranges::copy(adapter->programs, std::back_inserter(known));
    std::ranges::copy(adapter->launch.commands, std::back_inserter(known));
  }
  const auto module = python_module(words);
  throw UsageError(fmt::format(
      "no adapter knows the launch '{}{}'; after -- give one of {}, or the engine's arguments "
      "alone",
      file_name(words[0]), module.empty() ? "" : " -m " + module[0], join(known, ", ")));
}

std::string take_hub_model(LaunchOptions& options, const LaunchSyntax& syntax) {
  const std::string name = options.take(syntax.hub_options);
  const std::string file = options.take(syntax.hub_file_options);
  return name.empty() || file.empty() ? name : name.substr(0, name.find(':')) + ":" + file;
}

void take_model(LaunchOptions& options, Launch& launch) {
  const LaunchSyntax& syntax = launch.manifest->launch;
  std::string model = options.take_from_line(syntax.model_options);
  const std::string off_line = options.take(syntax.model_options);
  if (std::string name = take_hub_model(options, syntax); !name.empty()) {
    model = std::move(name);
    launch.names_repository = true;
  }
  if (model.empty() && (!syntax.subcommands.empty() || syntax.model_options.empty()))
    model = options.take_positional_model();
  launch.program.names_model = !model.empty();
  if (model.empty()) model = off_line;
  const std::string revision = options.take(syntax.revision_options);
  if (model.empty()) return;
  if (!revision.empty() && !exists(model)) model += "@" + revision;
  launch.models.push_back({std::move(model)});
}

// A router serves each GGUF in its folder, and the one in each subfolder, with its projector.
std::vector<LaunchedModel> models_of_router(const std::string& folder, const LaunchSyntax& syntax) {
  const auto names = list_folder(folder);
  if (!names) throw UsageError("cannot read the folder " + folder + ": " + error_text(errno));
  std::vector<LaunchedModel> models;
  const auto add_from = [&](const std::string& place, Strings files, bool has_projector) {
    std::erase_if(files, [](const std::string& name) { return !name.ends_with(".gguf"); });
    Strings own;
    std::erase_if(files, [&](const std::string& name) {
      if (!contains(name, "mmproj")) return false;
      if (has_projector) own = {syntax.projector_option, join({place, name}, "/")};
      return true;
    });
    for (const std::string& name : gguf_models_among(place, files))
      models.push_back({join({place, name}, "/"), own});
  };
  add_from(folder, *names, /*has_projector=*/false);
  for (const std::string& name : *names) {
    const std::string place = join({folder, name}, "/");
    add_from(place, list_folder(place).value_or(Strings{}), !syntax.projector_option.empty());
  }
  if (models.empty()) throw UsageError("the launch's folder " + folder + " holds no model");
  return models;
}

// For a launch that names no one model.
void find_other_models(const LaunchOptions& options, Launch& launch) {
  const LaunchSyntax& syntax = launch.manifest->launch;
  for (const std::string& name : syntax.unread_options) {
    const std::string value = options.find({name});
    if (value.empty()) continue;
    const std::string source = name.substr(name.starts_with('$') ? 1 : 0);
    launch.models = {{value}};
    launch.obstacle = Diagnosis{
        .cause = Cause::not_judged,
        .culprit = source,
        .summary = fmt::format("archreg does not read the models that {} names.", source),
        .remedy = "Check a local copy of each, with 'archreg check MODEL -- ARGUMENT...'."};
    return;
  }
  if (const std::string folder = options.find(syntax.folder_options); !folder.empty()) {
    launch.models = models_of_router(folder, syntax);
    launch.is_router = true;
    return;
  }
  options.require_settings();
  throw UsageError(fmt::format(
      "the launch names no local model; put it {}, or use 'archreg check MODEL -- ARGUMENT...'",
      syntax.subcommands.empty() && !syntax.model_options.empty()
          ? "after " + syntax.model_options[0]
          : "before the options"));
}

// Python's -I and -P, also among other letters, keep the working folder off its path.
bool has_safe_path(const Strings& words, const Environment& environment) {
  return !environment.get("PYTHONSAFEPATH").empty() ||
         std::any_of(words.begin(), std::ranges::find(words, "-m"), [](const std::string& word) {
           return word.starts_with('-') && !starts_with_any(word, {"-W", "-X"}) &&
                  contains_any(word, {"I", "P"});
         });
}

}  // namespace

Launch parse_launch(const Strings& words, const Manifests& adapters,
                    const Environment& environment) {
  Launch launch;
  Strings rest = words;
  Strings unset;
  while (rest.size() > 1 && (is_assignment(rest[0]) || has({"env", "exec"}, rest[0]))) {
    if (is_assignment(rest[0])) launch.variables.push_back(rest[0]);
    const bool is_env = rest[0] == "env";
    for (drop_first(rest, 1); is_env && rest.size() > 2 && rest[0] == "-u"; drop_first(rest, 2)) {
      unset.push_back(rest[1]);
      std::erase_if(launch.variables,
                    [&](const std::string& word) { return word.starts_with(rest[1] + "="); });
    }
  }
  const EngineProgram program = engine_program(rest, adapters);
  if (program.engine == nullptr) throw_unknown_launch(rest, adapters);
  launch.manifest = program.engine;
  launch.first_word = rest[0];
  Environment variables = environment;
  for (const std::string& name : unset) variables.unset(name);
  for (const auto& [name, value] : Environment(launch.variables)) variables.set(name, value);
  launch.program = {program.is_module ? python_module(rest)[0] : rest[0], program.is_module};
  launch.imports_from_working_folder = program.is_module && !has_safe_path(rest, variables);
  launch.lead = {
      launch.variables, {rest.begin(), rest.end() - std::ssize(program.arguments)}, unset};
  drop_first(rest, launch.lead.words.size());
  const LaunchSyntax& syntax = launch.manifest->launch;
  if (!rest.empty() && has(syntax.subcommands, rest[0])) {
    launch.lead.words.push_back(rest[0]);
    drop_first(rest, 1);
  } else if (!syntax.subcommands.empty() && !program.is_module) {
    throw UsageError(fmt::format("archreg rehearses only '{} {}'", file_name(launch.first_word),
                                 join(syntax.subcommands, "' and '")));
  }
  LaunchOptions options(rest, syntax, std::move(variables));
  take_model(options, launch);
  if (launch.models.empty()) find_other_models(options, launch);
  launch.arguments = options.words();
  std::ranges::copy(options.taken_words(), std::back_inserter(launch.lead.words));
  launch.trusts_model_code = options.has_flag("--trust-remote-code");
  launch.model_variables = options.taken_variables();
  std::erase_if(launch.variables, [&](const std::string& word) {
    return has(launch.model_variables, word.substr(0, word.find('=')));
  });
  const std::string name = file_name(launch.first_word);
  if (!launch.arguments.empty() && !syntax.programs.empty() && !has(syntax.programs, name) &&
      !program.is_module && !program.is_command) {
    throw UsageError(
        fmt::format("archreg judges only the arguments of {}, not those of {}; give them as "
                    "'archreg check MODEL -- ARGUMENT...'",
                    join(syntax.programs, " and "), name));
  }
  return launch;
}

}  // namespace archreg
