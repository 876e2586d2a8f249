#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

#include "check/model_checker.hpp"
#include "check/warm_engines.hpp"
#include "daemon/metrics.hpp"

namespace archreg {

// Rehearses the models that clients send, on engines that it keeps loaded. Thread-safe, and no call
// waits for a rehearsal.
class CheckQueue {
 public:
  CheckQueue(std::shared_ptr<Registry> registry, Metrics& metrics);

  struct Terms {
    Strings required_capabilities;
    std::string plugin;
    std::string engine;  // Only engines of this kind are asked, if it is set.
    RehearsalTerms rehearsal;
    Allowances allowances;
    std::optional<double> fix_budget;
    Strings variables;  // The client has variables of these names too.

    bool operator==(const Terms&) const = default;
  };
  struct Order {
    std::string body;   // A skeleton's archive, or a config.
    std::string label;  // Messages name the model's folder so.
    Terms terms;
  };
  static constexpr std::size_t most_waiting = 64;
  static constexpr std::size_t most_waiting_bytes = 128 << 20;
  // Gives the check's id, or nothing if the queue is full.
  std::optional<std::string> submit(Order order);

  struct Outcome {
    enum class Kind { waiting, answered, refused, trouble };
    Kind kind = Kind::waiting;
    std::string text = "queued";  // The phase, the verdict's JSON or the error.
  };
  std::optional<Outcome> outcome(const std::string& id) const;  // Nothing once it is forgotten.

  bool has_started() const { return has_started_; }  // Each engine has loaded once, or failed to.

 private:
  struct Job {
    std::string id;
    Order order;
  };
  void work(const std::stop_token& stop);
  void keep_engines_loaded(WarmEngines& engines, const std::stop_token& stop);
  std::vector<Job> take_alike_jobs();
  void run(std::vector<Job> jobs, WarmEngines& engines, const std::stop_token& stop);
  void settle(const std::string& id, Outcome outcome);

  std::shared_ptr<Registry> registry_;
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::list<Job> waiting_;
  std::map<std::string, Outcome> outcomes_;
  std::deque<std::string> settled_;  // The oldest is first.
  std::atomic<bool> has_started_ = false;
  std::string last_trouble_;
  std::jthread thread_;
};

}  // namespace archreg
