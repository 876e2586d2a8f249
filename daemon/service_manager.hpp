#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "support/descriptor.hpp"
#include "support/environment.hpp"

namespace archreg {

// systemd's notification protocol, as sd_notify(3) describes it. Without systemd it does nothing.
class ServiceManager {
 public:
  // Takes its variables out of `environment`: a worker must not speak for the daemon.
  explicit ServiceManager(Environment& environment);

  // Call often, from the thread whose health the watchdog stands for.
  void report(bool has_started, const std::string& status);
  void report_stopping() const { send("STOPPING=1"); }

 private:
  using Clock = std::chrono::steady_clock;
  void send(const std::string& message) const;

  std::string address_;
  Descriptor socket_;
  std::optional<Clock::duration> watchdog_period_;
  Clock::time_point next_sign_of_life_;
  bool has_started_ = false;
  std::string status_;
};

}  // namespace archreg
