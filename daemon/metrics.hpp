#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "daemon/requirement_state.hpp"
#include "registry/catalog/catalog.hpp"

namespace archreg {

// Prometheus metrics. No label holds a name from a client or a plugin, so their number is bounded.
// Thread-safe.
class Metrics {
 public:
  void count_request(std::string_view route, unsigned status);  // `route` must be a literal.
  void count_inspection(const Inspection& inspection, bool was_cached, double seconds);
  void count_check(const Verdict& verdict);
  void count_trouble();
  void count_reload(bool succeeded);

  // `catalog` is null before the plugins have been found.
  std::string text(const std::shared_ptr<const Catalog>& catalog, const RequirementStates& checks,
                   std::int64_t validated_at);

 private:
  static constexpr std::array bucket_bounds{0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0};

  std::mutex mutex_;
  std::map<std::pair<std::string_view, unsigned>, std::uint64_t> requests_;
  std::map<std::string, std::uint64_t> inspections_{
      {"cached", 0}, {"passed", 0}, {"failed", 0}, {"trouble", 0}};
  std::map<std::string, std::uint64_t> verdicts_;
  std::map<std::string, std::uint64_t> reloads_{{"accepted", 0}, {"refused", 0}};
  std::array<std::uint64_t, bucket_bounds.size() + 1> buckets_{};
  double inspection_seconds_ = 0;

  std::weak_ptr<const Catalog> counted_catalog_;
  std::string catalog_text_;
};

}  // namespace archreg
