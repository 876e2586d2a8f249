#pragma once

#include <future>
#include <list>
#include <memory>

#include "daemon/access.hpp"
#include "daemon/check_queue.hpp"
#include "daemon/live_catalog.hpp"
#include "daemon/required_models.hpp"

namespace archreg {

// The daemon's state under its present settings. For one thread.
class Service {
 public:
  // Both throw UsageError for settings that cannot work; `adopt` then changes nothing.
  explicit Service(const std::shared_ptr<Registry>& registry) { adopt(registry); }
  void adopt(const std::shared_ptr<Registry>& registry);

  const Settings& settings() const { return registry_->settings(); }
  const Access& access() const { return *access_; }
  LiveCatalog& catalog() { return *catalog_; }
  CheckQueue* checks() { return checks_.get(); }  // Null unless engines are kept warm.
  Metrics& metrics() { return metrics_; }

  // What readiness goes by. After new settings, the old verdicts stand until there are new ones.
  std::shared_ptr<const Catalog> settled();
  RequirementStates required();          // The architectures and models in the settings.
  RequirementStates readiness_checks();  // Those, and the daemon's own start.

 private:
  Metrics metrics_;
  std::list<std::future<void>> retiring_;
  std::shared_ptr<Registry> registry_;
  std::optional<Access> access_;
  std::unique_ptr<LiveCatalog> catalog_;
  std::unique_ptr<RequiredModels> models_;
  std::unique_ptr<CheckQueue> checks_;
  std::shared_ptr<const Catalog> last_settled_;
  bool has_warmed_up_ = false;
};

}  // namespace archreg
