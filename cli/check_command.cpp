#include <fmt/format.h>

#include <utility>

#include "check/launch.hpp"
#include "check/launch_program.hpp"
#include "cli/commands.hpp"
#include "cli/file_checks.hpp"
#include "cli/model_checks.hpp"
#include "cli/text/junit.hpp"
#include "cli/text/sarif.hpp"
#include "cli/text/verdict_text.hpp"
#include "diagnosis/engine_program.hpp"
#include "model/hub/reference.hpp"
#include "registry/discovery.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/output_file.hpp"

namespace archreg::commands {
namespace {

// A launch is judged by its own engine alone. A program that is named by its path is that engine;
// a bare name yields to an engine of its kind in the settings. Gives the program, unless it yields.
std::optional<std::string> choose_engine(const Launch& launch, const Environment& environment,
                                         Settings& settings) {
  const std::string kind = lower_case(launch.manifest->kind);
  std::erase_if(settings.engines,
                [&](const NamedSource& each) { return !names_engine_of(each, *launch.manifest); });
  settings.plugin_dirs.clear();
  settings.plugin_files.clear();
  const auto program = locate_program(launch.first_word, environment);
  if (!settings.engines.empty() && !(program && contains(launch.first_word, "/")))
    return std::nullopt;
  if (!program) {
    throw UsageError(fmt::format("{} is not found; name where it is with --engine {}=PATH",
                                 launch.first_word, kind));
  }
  settings.engines = {{.kind = kind, .path = absolute_path(*program), .origin = "the launch"}};
  settings.origins["engines"] = "the launch";
  return settings.engines[0].path;
}

// The program of that name in the one engine that the settings name, if it has it.
std::optional<std::string> program_in_engine(const std::string& name, const Settings& settings) {
  if (settings.engines.size() != 1 || settings.engines[0].path.empty()) return std::nullopt;
  const std::string& place = settings.engines[0].path;
  const std::string folder = is_folder(place) ? place : parent_folder(place);
  for (const char* below : {"/bin/", "/"}) {
    if (const std::string path = folder + below + name; exists(path) && !is_folder(path))
      return absolute_path(path);
  }
  return std::nullopt;
}

void take_program(const Launch& launch, Invocation& call) {
  CheckOptions& options = call.line.check;
  LaunchProgram& program = options.terms.program = launch.program;
  const std::string name = file_name(launch.first_word);
  auto path = choose_engine(launch, call.environment, call.settings);
  if (!program.is_module) {
    if (!path) path = program_in_engine(name, call.settings);
    program.name = path.value_or(name);
  }
  if (auto fault = path ? why_unrunnable(*path, call.environment) : std::nullopt)
    options.obstacle = std::move(fault);
  if (!launch.imports_from_working_folder) return;
  const auto given = call.settings.env.find("PYTHONPATH");
  const std::string others =
      given != call.settings.env.end() ? given->second : call.environment.get("PYTHONPATH");
  call.settings.env["PYTHONPATH"] = real_path(".") + (others.empty() ? "" : ":" + others);
}

// One word alone is a model, unless it is a program, which then has its model in a variable.
std::optional<Launch> take_launch(Invocation& call) {
  const Manifests adapters = find_adapters(call.settings, Installation::of_this_program());
  if (Strings& words = call.line.check.launch;
      words.size() == 1 && (is_folder(words[0]) || !engine_program(words, adapters).engine)) {
    call.line.operands = std::exchange(words, {});
    return std::nullopt;
  }
  Environment environment = call.environment;
  for (const auto& [name, value] : call.settings.env) environment.set(name, value);
  Launch launch = parse_launch(call.line.check.launch, adapters, environment);
  // A misspelt name would pass for another kind, and leave the launch to the engine on PATH.
  for (const NamedSource& each : call.settings.engines) {
    if (!each.version.empty() && call.settings.server.empty()) recipe_named(each.kind, adapters);
  }
  if (!launch.obstacle && is_hub_address(launch.models[0].name)) {
    print_notice("this address is archreg's own; the real launch must name the model's files");
  }
  CheckOptions& options = call.line.check;
  if (launch.models.size() > 1 && !options.skeleton_file.empty())
    throw UsageError("--save-skeleton takes one model");
  options.terms.arguments = launch.arguments;
  options.engine_kind = launch.manifest->kind;
  options.launch_lead = with_variables(launch.lead, call.settings.env);
  // What would cure one of its models is not proven for the others.
  if (launch.is_router) call.settings.fix_budget = 0;
  options.sets_variables = !launch.variables.empty() || !launch.lead.unset_variables.empty();
  options.needs_exact_model = !launch.names_repository;
  options.obstacle = launch.obstacle;
  for (const std::string& name : launch.lead.unset_variables) {
    call.settings.env.erase(name);
    call.environment.unset(name);
  }
  for (const auto& [name, value] : Environment(launch.variables)) {
    call.settings.env[name] = value;
    call.environment.set(name, value);
  }
  for (const std::string& name : launch.model_variables) {
    call.settings.env.erase(name);
    call.environment.unset(name);
  }
  // A launch that does not itself trust the model's code would be refused for want of it.
  if (!launch.trusts_model_code) options.terms.code = ModelCode::left_out;
  if (call.settings.server.empty()) take_program(launch, call);
  return launch;
}

CheckedModels check_launch(const Invocation& call, const Launch& launch) {
  ModelOrders orders;
  for (const LaunchedModel& model : launch.models) {
    orders.push_back({model.name, call.line.check});
    Strings& arguments = orders.back().options.terms.arguments;
    arguments.insert(arguments.begin(), model.own_arguments.begin(), model.own_arguments.end());
  }
  return check_models(call, orders);
}

// Such a file would be taken for a model's broken config.
void refuse_deployment_file(const std::string& name) {
  if (!is_regular_file(name)) return;
  for (const char* end : {".yaml", ".yml", ".sh", ".sbatch", ".slurm"}) {
    if (name.ends_with(end))
      throw UsageError(
          fmt::format("{} is no model; to judge the launches in it: archreg check -f {}", name,
                      shell_word(name)));
  }
}

CheckedModels answers_for(Invocation& call, bool& is_list) {
  CheckOptions& options = call.line.check;
  if (!options.deployment_files.empty()) return check_deployment_files(call);
  std::optional<Launch> launch;
  if (!options.launch.empty()) {
    if (auto answers = check_deployment_command(call)) return std::move(*answers);
    options.launch = with_program(call, options.launch);
    launch = take_launch(call);
  }
  if (!options.mounts.empty())
    throw UsageError("--mount is for a container's launch; give -f, or docker run after --");
  is_list = is_list || (launch && launch->is_router);
  std::ranges::for_each(call.line.operands, refuse_deployment_file);
  return launch ? check_launch(call, *launch) : check_models(call, named_models(call), options);
}

}  // namespace

int check(const Invocation& given) {
  Invocation call = given;
  const CheckOptions& options = call.line.check;
  const OutputFile junit(options.junit_file, outputs::junit);
  const OutputFile sarif(options.sarif_file, outputs::sarif);
  bool is_list = !options.list_files.empty() || !options.deployment_files.empty();
  const CheckedModels models = answers_for(call, is_list);
  if (!options.junit_file.empty()) junit.write(junit_report(models));
  if (!options.sarif_file.empty()) sarif.write(sarif_report(models));
  if (models.size() == 1 && !is_list) {
    const CheckedModel& only = models[0];
    if (only.is_error() && only.exit_code == exit_usage)
      throw UsageError(member_text(only.answer, "error"));
    if (only.is_error()) throw Error(member_text(only.answer, "error"));
    call.print(only.answer, [&](Terminal& out, const Json&) {
      print_verdict(out, only.answer, only.name, options.is_verbose);
    });
    return only.exit_code;
  }
  Json verdicts = Json::array();
  for (const CheckedModel& each : models) {
    Json& verdict = verdicts.emplace_back(each.answer);
    // The others are known by their model's path.
    if (each.is_error() || is_hub_address(each.name)) verdict["name"] = each.name;
  }
  call.print({{"schema", json_schema}, {"models", std::move(verdicts)}},
             [&](Terminal& out, const Json&) { print_verdicts(out, models, options.is_verbose); });
  return std::ranges::max(models, {}, &CheckedModel::exit_code).exit_code;
}

}  // namespace archreg::commands
