#include "daemon/metrics.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "registry/catalog/answer_json.hpp"
#include "registry/catalog/failures.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

using Counts = std::map<std::string, std::uint64_t>;

std::string family(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view type, std::string_view help,
                   double value) {
  return family(name, type, help) + fmt::format("{} {}\n", name, value);
}

std::string labelled(std::string_view name, std::string_view type, std::string_view help,
                     std::string_view label, const Counts& counts) {
  std::string text = family(name, type, help);
  for (const auto& [value, count] : counts) {
    text += fmt::format("{}{{{}={}}} {}\n", name, label, json_text(value), count);
  }
  return text;
}

std::string catalog_metrics(const Catalog& catalog) {
  Counts plugins{
      {"supported", 0}, {"failed", 0}, {"unsupported", 0}, {"skipped", 0}, {"pending", 0}};
  for (const PluginState& state : catalog.plugins()) ++plugins[std::string(plugin_status(state))];
  Counts answers{
      {"supported", 0}, {"failed", 0}, {"undetermined", 0}, {"unsupported", 0}, {"pending", 0}};
  for (const std::string& name : catalog.names()) {
    const Answer answer = catalog.answer({.architecture = name, .is_for_list = true});
    ++answers[std::string(answer.waiting_for != nullptr ? "pending" : name_of(answer.status))];
  }
  Counts errors;
  Counts warnings;
  for (const FailureGroup& group : group_failures(catalog, "")) {
    ++(group.example->is_warning ? warnings : errors)[std::string(name_of(group.example->cause))];
  }
  return labelled("archreg_plugins", "gauge", "Plugins, by status.", "status", plugins) +
         labelled("archreg_architectures", "gauge", "Listed architectures, by status.", "status",
                  answers) +
         labelled("archreg_failures", "gauge", "Distinct current failures, by cause.", "cause",
                  errors) +
         labelled("archreg_warnings", "gauge", "Distinct current warnings, by cause.", "cause",
                  warnings);
}

std::string process_metrics() {
  const Strings pages = split(read_file("/proc/self/statm").value_or(""), " ");
  const double resident = pages.size() > 1 ? parse_number<double>(pages[1]).value_or(0) : 0;
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return single("process_resident_memory_bytes", "gauge", "Resident memory, without workers.",
                resident * getpagesize()) +
         single("process_open_fds", "gauge", "Open descriptors.",
                static_cast<double>(list_folder("/proc/self/fd").value_or(Strings{}).size())) +
         single("process_cpu_seconds_total", "counter", "CPU time, without workers.",
                static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9);
}

}  // namespace

void Metrics::count_request(std::string_view route, unsigned status) {
  const std::scoped_lock lock(mutex_);
  ++requests_[{route, status}];
}

void Metrics::count_inspection(const Inspection& inspection, bool was_cached, double seconds) {
  const char* outcome = inspection.is_flawless() ? "passed" : "failed";
  const std::scoped_lock lock(mutex_);
  ++inspections_[was_cached ? "cached" : outcome];
  if (was_cached) return;
  ++buckets_.at(std::ranges::lower_bound(bucket_bounds, seconds) - bucket_bounds.begin());
  inspection_seconds_ += seconds;
}

void Metrics::count_check(const Verdict& verdict) {
  const std::scoped_lock lock(mutex_);
  if (!verdict.is_about_name) ++verdicts_[std::string(name_of(verdict.kind))];
}

void Metrics::count_trouble() {
  const std::scoped_lock lock(mutex_);
  ++inspections_["trouble"];
}

void Metrics::count_reload(bool succeeded) {
  const std::scoped_lock lock(mutex_);
  ++reloads_[succeeded ? "accepted" : "refused"];
}

std::string Metrics::text(const std::shared_ptr<const Catalog>& catalog,
                          const RequirementStates& checks, std::int64_t validated_at) {
  const std::scoped_lock lock(mutex_);
  if (catalog && catalog != counted_catalog_.lock()) {
    catalog_text_ = catalog_metrics(*catalog);
    counted_catalog_ = catalog;
  }
  Counts models;
  for (const std::string_view name : verdict_names) {
    models[std::string(name)];
    verdicts_[std::string(name)];
  }
  bool is_ready = true;
  for (const RequirementState& check : checks) {
    is_ready = is_ready && check.failure.empty();
    if (check.verdict) ++models[std::string(name_of(*check.verdict))];
  }
  std::string text =
      labelled("archreg_build_info", "gauge", "Always 1.", "version", {{ARCHREG_VERSION, 1}}) +
      single("archreg_ready", "gauge", "1 if /readyz passes.", is_ready ? 1 : 0) +
      single("archreg_validated_timestamp_seconds", "gauge",
             "When the answers' inputs were last looked at.",
             static_cast<double>(validated_at) / 1e9) +
      catalog_text_ +
      labelled("archreg_required_models", "gauge", "Required models, by verdict.", "verdict",
               models) +
      labelled("archreg_checks_total", "counter", "Clients' models, by verdict.", "verdict",
               verdicts_) +
      labelled("archreg_inspections_total", "counter", "Inspections, by outcome.", "outcome",
               inspections_) +
      labelled("archreg_reloads_total", "counter", "Rereadings of the settings, by outcome.",
               "outcome", reloads_);

  constexpr std::string_view duration = "archreg_inspection_duration_seconds";
  text +=
      family(duration, "histogram", "Inspections that were not cached, with their experiments.");
  std::uint64_t count = 0;
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    count += buckets_.at(index);
    const std::string bound =
        index < bucket_bounds.size() ? fmt::to_string(bucket_bounds.at(index)) : "+Inf";
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", duration, bound, count);
  }
  text += fmt::format("{0}_sum {1}\n{0}_count {2}\n", duration, inspection_seconds_, count);

  text += family("archreg_http_requests_total", "counter", "Requests, by route and status code.");
  for (const auto& [labels, requests] : requests_) {
    text += fmt::format("archreg_http_requests_total{{route=\"{}\",code=\"{}\"}} {}\n",
                        labels.first, labels.second, requests);
  }
  return text + process_metrics();
}

}  // namespace archreg
