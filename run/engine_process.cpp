#include "run/engine_process.hpp"

#include "support/secret_forms.hpp"

namespace archreg {

const Ending* failed_engine(const Observation& seen, const Manifests& adapters) {
  if (is_engines_command(seen.worker.command, adapters)) return &seen.worker;
  const Ending* found = nullptr;
  for (const Ending& each : seen.descendants) {
    if (!is_engines_command(each.command, adapters)) continue;
    if (found != nullptr && found->command != each.command) return nullptr;
    found = &each;
  }
  return found;
}

VariableChanges added_variables(const WatchedRun& run, const Manifest& engine,
                                const Environment& engines_own) {
  const Environment users = Environment::of_user();
  // A script's other variables may be anything, and would end up in public logs.
  const auto matters = [&](const std::string& name) {
    return run.environment.find(name) != users.find(name) || name.ends_with("_VISIBLE_DEVICES") ||
           starts_with_any(name, {engine.variable_prefix(), "CUDA_", "HF_", "NCCL_", "PYTORCH_"});
  };
  VariableChanges changes;
  for (const Environment* side : {&users, &engines_own}) {
    for (const auto& [name, ignored] : *side) {
      const std::optional<std::string> value = engines_own.find(name);
      if (value == users.find(name) || !matters(name)) continue;
      const bool is_secret = Secrets::is_secret_name(name) && value && !value->empty() &&
                             !parse_number<double>(*value);
      changes[name] = is_secret ? std::string(mask_text) : value;
    }
  }
  return changes;
}

}  // namespace archreg
