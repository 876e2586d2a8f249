#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "diagnosis/protocol/observation.hpp"

namespace archreg {

// A supervisor process, started on first use and kept for further jobs. When this object or its
// process goes, the supervisor ends whatever it is running. For one thread at a time.
class SupervisorLink {
 public:
  using ProgressHandler = std::function<void(const std::string&)>;

  explicit SupervisorLink(std::string program);
  ~SupervisorLink();

  // Nothing if the supervisor died or stalled. Throws Error if a process cannot be started or
  // `stop` is requested.
  std::optional<Observation> run(const Job& job, const ProgressHandler& on_progress,
                                 const std::stop_token& stop);

  // These are the steps of `run`, for a job that may wait. `resume` gives input to a worker that
  // was last observed waiting.
  void start(const Job& job);
  void resume(const std::string& input);
  std::optional<Observation> observe(const ProgressHandler& on_progress,
                                     const std::stop_token& stop);
  // Whether the supervisor has gone, or has something to tell.
  bool has_news() const;

 private:
  class Process;
  std::string program_;
  std::unique_ptr<Process> process_;
};

}  // namespace archreg
