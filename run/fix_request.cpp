#include "run/fix_request.hpp"

#include <unistd.h>

#include <csignal>

#include "check/launch.hpp"
#include "diagnosis/engine_program.hpp"
#include "diagnosis/log/next_steps.hpp"
#include "model/hub_cache.hpp"
#include "run/engine_process.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool was_ended_from_outside(const WatchedRun& run, const LaunchWatch& watch) {
  const int signal = run.observation.worker.signal.value_or(0);
  return watch.was_stopped() || signal == SIGKILL || LaunchWatch::is_request_to_stop(signal);
}

FixRequest request_for(const WatchedRun& run, const Manifest& engine, const Strings& words,
                       Environment environment) {
  Strings launch{"env"};
  Strings assignments;
  for (const auto& [name, value] : added_variables(run, engine, environment)) {
    if (value) {
      assignments.push_back(name + "=" + *value);
    } else {
      launch.insert(launch.end(), {"-u", name});
    }
  }
  std::ranges::copy(assignments, std::back_inserter(launch));
  std::ranges::copy(words, std::back_inserter(launch));
  return {std::move(launch), std::move(environment)};
}

// A wrapper may change the words, the variables and the folder, or start the engine on another
// host. So behind one, only a process that the tracer saw will do.
std::optional<FixRequest> engines_own_launch(const WatchedRun& run, const Manifests& adapters) {
  const EngineLaunch given = launch_in_command(run.command, adapters);
  const auto before =
      std::ssize(run.command) - std::ssize(given.words) - std::ssize(given.variables);
  if (given.engine != nullptr &&
      (before == 0 || (before == 1 && file_name(run.command[0]) == "env")))
    return request_for(run, *given.engine, {run.command.begin() + before, run.command.end()},
                       run.environment);

  const Ending* process = failed_engine(run.observation, adapters);
  const std::string own_folder = real_path(".");
  if (process == nullptr || chdir(process->working_folder.c_str()) != 0) return std::nullopt;
  const EngineLaunch seen = launch_in_command(process->command, adapters);
  FixRequest request =
      request_for(run, *seen.engine, seen.words, Environment(process->environment));
  if (real_path(".") != own_folder) request.folder = process->working_folder;
  return request;
}

}  // namespace

std::optional<FixRequest> prepare_fix_request(const WatchedRun& run, const RunResult& result,
                                              LaunchWatch& watch) {
  if (result.status != LaunchStatus::failed || !result.diagnosis ||
      !may_be_cured(*result.diagnosis) || was_ended_from_outside(run, watch)) {
    return std::nullopt;
  }
  const Manifests& adapters = watch.tables().adapters();
  std::optional<FixRequest> request = engines_own_launch(run, adapters);
  if (!request) return std::nullopt;
  try {
    const Launch launch = parse_launch(request->launch, adapters, request->environment);
    if (launch.manifest->fixes.empty() || launch.obstacle || launch.is_router) return std::nullopt;
    const std::string& model = launch.models.at(0).name;
    if (contains(model, "://")) return std::nullopt;  // `check` would go online.
    Environment variables = request->environment;
    for (const auto& [name, value] : Environment(launch.variables)) variables.set(name, value);
    if (!exists(model) && !launch.names_repository) find_in_hub_cache(model, variables);
    request->trusts_model_code = launch.trusts_model_code;
  } catch (const UsageError&) {
    return std::nullopt;
  }
  return request;
}

}  // namespace archreg
