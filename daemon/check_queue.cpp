#include "daemon/check_queue.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <nlohmann/json.hpp>
#include <random>

#include "daemon/log.hpp"
#include "model/skeleton_archive.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_kept_outcomes = 512;
constexpr std::size_t most_jobs_in_round = 16;
constexpr std::uint64_t largest_unpacked_body = 128 << 20;
constexpr std::chrono::seconds engine_look_period{2};

std::string new_check_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Candidate candidate_in(const CheckQueue::Order& order, const Environment& environment) {
  if (starts_as_archive(order.body))
    return candidate_of_archive(order.body, order.label, environment, largest_unpacked_body);
  Model model = read_model_config(order.body, "the request's body");
  model.lone_config = order.body;
  return candidate_of(std::move(model), ModelCode::left_out);
}

std::vector<Plugin> plugins_for(const CheckQueue::Terms& terms, const Registry& registry) {
  std::vector<Plugin> plugins = registry.plugins();
  Strings ids;
  for (const Plugin& plugin : plugins) ids.push_back(plugin.id);
  if (!terms.plugin.empty() && !has(ids, terms.plugin)) refuse_plugin_id(terms.plugin, ids);
  std::erase_if(plugins, [&](const Plugin& plugin) {
    return (!terms.plugin.empty() && plugin.id != terms.plugin) ||
           (!terms.engine.empty() && plugin.kind != terms.engine);
  });
  if (plugins.empty() && !terms.engine.empty())
    throw UsageError("the daemon has no engine of the kind " + terms.engine);
  return plugins_for_check(std::move(plugins), registry.settings());
}

// Other clients wait meanwhile, so a budget that the daemon was given is also a limit.
double fix_seconds_for(const CheckQueue::Terms& terms, const Settings& settings) {
  const double asked = terms.fix_budget.value_or(settings.fix_seconds());
  return std::min(asked, settings.fix_budget.value_or(asked));
}

CheckQueue::Outcome outcome_of(const std::exception& error) {
  using enum CheckQueue::Outcome::Kind;
  return {dynamic_cast<const UsageError*>(&error) != nullptr ? refused : trouble, error.what()};
}

}  // namespace

CheckQueue::CheckQueue(std::shared_ptr<Registry> registry, Metrics& metrics)
    : registry_(std::move(registry)),
      metrics_(metrics),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

std::optional<std::string> CheckQueue::submit(Order order) {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = order.body.size();
  for (const Job& job : waiting_) bytes += job.order.body.size();
  if (waiting_.size() >= most_waiting || bytes > most_waiting_bytes) return std::nullopt;
  std::string id = new_check_id();
  waiting_.push_back({id, std::move(order)});
  outcomes_[id] = {};
  has_work_.notify_one();
  return id;
}

std::optional<CheckQueue::Outcome> CheckQueue::outcome(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = outcomes_.find(id);
  return found != outcomes_.end() ? std::optional(found->second) : std::nullopt;
}

void CheckQueue::settle(const std::string& id, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  Outcome& kept = outcomes_[id] = std::move(outcome);
  if (kept.kind == Outcome::Kind::waiting) return;
  settled_.push_back(id);
  if (settled_.size() <= most_kept_outcomes) return;
  outcomes_.erase(settled_.front());
  settled_.pop_front();
}

void CheckQueue::work(const std::stop_token& stop) {
  WarmEngines engines(*registry_);
  auto next_look = std::chrono::steady_clock::now();
  while (!stop.stop_requested()) {
    if (std::chrono::steady_clock::now() >= next_look) {
      keep_engines_loaded(engines, stop);
      malloc_trim(0);  // Skeletons are large, and short-lived.
      next_look = std::chrono::steady_clock::now() + engine_look_period;
    }
    std::unique_lock lock(mutex_);
    if (!has_work_.wait_until(lock, stop, next_look, [this] { return !waiting_.empty(); }))
      continue;
    std::vector<Job> jobs = take_alike_jobs();
    lock.unlock();
    run(std::move(jobs), engines, stop);
  }
}

void CheckQueue::keep_engines_loaded(WarmEngines& engines, const std::stop_token& stop) {
  try {
    for (const std::string& id : engines.keep_loaded(registry_->plugins(), stop)) {
      const bool is_loaded = engines.is_loaded(id);
      log_event(is_loaded ? LogLevel::info : LogLevel::warning,
                is_loaded ? "engine is warm" : "engine does not load", {{"plugin", id}});
    }
  } catch (const std::exception& error) {
    if (!stop.stop_requested() && std::exchange(last_trouble_, error.what()) != error.what()) {
      log_event(LogLevel::error, "cannot keep engines warm", {{"error", error.what()}});
    }
  }
  has_started_ = true;
}

// Those with the terms of the oldest are rehearsed side by side.
std::vector<CheckQueue::Job> CheckQueue::take_alike_jobs() {
  std::vector<Job> jobs;
  for (auto job = waiting_.begin(); job != waiting_.end() && jobs.size() < most_jobs_in_round;) {
    if (!jobs.empty() && job->order.terms != jobs[0].order.terms) {
      ++job;
      continue;
    }
    jobs.push_back(std::move(*job));
    job = waiting_.erase(job);
  }
  return jobs;
}

void CheckQueue::run(std::vector<Job> jobs, WarmEngines& engines, const std::stop_token& stop) {
  Strings ids;
  std::vector<Candidate> candidates;
  for (Job& job : jobs) {
    try {
      candidates.push_back(candidate_in(job.order, registry_->inspector().worker_environment()));
      ids.push_back(job.id);
    } catch (const std::exception& error) {
      settle(job.id, outcome_of(error));
    }
    std::string().swap(job.order.body);
  }
  const Terms& terms = jobs.at(0).order.terms;
  const auto on_progress = [&](const Registry::Progress& now) {
    for (const std::string& id : ids) settle(id, {.text = now.text()});
  };
  try {
    ModelChecker checker(*registry_, plugins_for(terms, *registry_),
                         {"any", terms.required_capabilities}, terms.rehearsal, terms.allowances,
                         {on_progress, stop, std::bind_front(&WarmEngines::engine_for, &engines)});
    checker.seek_fixes_for_client(fix_seconds_for(terms, registry_->settings()), terms.variables);
    const auto answers = checker.check(std::move(candidates));
    for (std::size_t index = 0; index < ids.size(); ++index) {
      metrics_.count_check(answers[index].verdict);
      settle(ids[index], {Outcome::Kind::answered, json_text(answers[index].json)});
    }
  } catch (const std::exception& error) {
    for (const std::string& id : ids) settle(id, outcome_of(error));
  }
}

}  // namespace archreg
