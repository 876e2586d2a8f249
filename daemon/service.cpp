#include "daemon/service.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

RequirementState state_of(const Catalog* catalog, const Requirement& requirement) {
  RequirementState state{"architecture:" + requirement.architecture, "not inspected yet"};
  if (!requirement.plugin.empty()) state.name += "@" + requirement.plugin;
  if (catalog == nullptr) return state;
  try {
    const Answer answer =
        catalog->answer({requirement.architecture, requirement.capabilities, requirement.plugin});
    if (answer.status == Status::supported) return {state.name};
    if (answer.waiting_for != nullptr) return state;
    state.failure = name_of(answer.status);
    if (const auto& diagnosis = answer.diagnosis) {
      return {state.name, fmt::format("{} ({})", state.failure, name_of(diagnosis->cause)),
              diagnosis->summary, diagnosis->remedy};
    }
  } catch (const UsageError&) {
    state.failure = "there is no such engine or plugin";
  }
  return state;
}

}  // namespace

void Service::adopt(const std::shared_ptr<Registry>& registry) {
  registry->checked_plugins();
  const Settings& settings = registry->settings();
  Access access(settings);
  auto catalog = std::make_unique<LiveCatalog>(registry, metrics_);
  auto models = settings.require_models.empty()
                    ? nullptr
                    : std::make_unique<RequiredModels>(
                          registry, models_ ? models_->states() : RequirementStates{});
  auto checks = settings.keep_warm ? std::make_unique<CheckQueue>(registry, metrics_) : nullptr;
  if (catalog_) readiness_checks();
  registry_ = registry;
  access_ = std::move(access);
  catalog_.swap(catalog);
  models_.swap(models);
  checks_.swap(checks);
  if (!catalog) return;

  // Ending their workers takes a moment, which probes must not wait for.
  retiring_.remove_if([](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  retiring_.push_back(std::async(std::launch::async,
                                 [old = std::tuple(std::move(catalog), std::move(models),
                                                   std::move(checks))]() mutable { old = {}; }));
}

std::shared_ptr<const Catalog> Service::settled() {
  auto now = catalog_->view().settled;
  if (now && now != last_settled_) {
    if (models_ && last_settled_) models_->note_new_catalog();
    last_settled_ = std::move(now);
  }
  return last_settled_;
}

RequirementStates Service::required() {
  const auto catalog = settled();
  RequirementStates states;
  for (const Requirement& each : settings().require_architectures)
    states.push_back(state_of(catalog.get(), each));
  if (models_) std::ranges::move(models_->states(), std::back_inserter(states));
  return states;
}

RequirementStates Service::readiness_checks() {
  RequirementStates checks{{"ping"}, {"first-scan", settled() ? "" : "it is still running"}};
  has_warmed_up_ = has_warmed_up_ || !checks_ || checks_->has_started();
  if (checks_) checks.push_back({"warm-engines", has_warmed_up_ ? "" : "they are still loading"});
  std::ranges::move(required(), std::back_inserter(checks));
  return checks;
}

}  // namespace archreg
