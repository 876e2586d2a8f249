#pragma once

#include <chrono>
#include <map>
#include <vector>

namespace archreg {

// Keeps ptrace from showing in a command. Each signal and each new thread stops the thread that it
// concerns, so one that has many of them is let go for a while. And the kernel wakes a traced
// thread even for a signal that it ignores, so a call that this interrupts is restarted.
class LightTouch {
 public:
  // `thread` has stopped for `signal`, or with 0 for having started another thread.
  bool must_let_go(pid_t thread, int signal);

  // The threads whose rest is over.
  std::vector<pid_t> take_rested();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_interrupted_again(pid_t thread, int signal);
  bool is_too_busy(pid_t thread);

  std::map<pid_t, Clock::time_point> stops_paid_until_;
  std::map<pid_t, long> switches_at_restart_;
  std::map<pid_t, Clock::time_point> resting_until_;
};

}  // namespace archreg
