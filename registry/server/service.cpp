#include "registry/server/service.hpp"

namespace archreg {

void Service::adopt(const std::shared_ptr<Registry>& registry) {
  registry->checked_plugins();
  Access access(registry->settings());
  auto catalog = std::make_unique<LiveCatalog>(registry, metrics_);
  if (catalog_) settled();
  registry_ = registry;
  access_ = std::move(access);
  catalog_.swap(catalog);
  if (!catalog) return;

  // Ending its inspections takes a moment, which probes must not wait for.
  retiring_.remove_if([](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  retiring_.push_back(
      std::async(std::launch::async, [old = std::move(catalog)]() mutable { old.reset(); }));
}

std::shared_ptr<const Catalog> Service::settled() {
  if (auto now = catalog_->view().settled) last_settled_ = std::move(now);
  return last_settled_;
}

}  // namespace archreg
