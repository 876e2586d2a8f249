#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <chrono>
#include <map>

namespace archreg {

// The kernel wakes a traced thread even for a signal that it ignores, such as SIGCHLD. That cuts a
// long write short, and a restart would begin a wait's time-out anew. So on x86-64 the thread is
// made to do the rest of its call, and is then given the result of the whole.
class CallResumer {
 public:
  // The kernel does not say when a call began, so a wait is drawn out by up to this much.
  static constexpr std::chrono::milliseconds look_period{50};

  // Signals go to a process's first thread, and SIGCHLD to the thread that made the child.
  void watch(pid_t thread);
  void look();  // Notes which of those threads have gone to sleep.

  bool on_stop(pid_t thread, int event, int signal);  // As Tracer's `must_follow_call`.

  // Before the tracer ends: a transfer that nobody follows would report only its last part. True
  // while any is under way.
  bool interrupt_transfers();

 private:
  using Clock = std::chrono::steady_clock;

  struct Sleep {
    long times_blocked = 0;
    Clock::time_point since;
  };
  struct Call {
    user_regs_struct interrupted{};  // What the thread would have gone on with.
    Clock::time_point began;
    bool is_transfer = false;
    bool is_entered = false;
  };

  bool resume(pid_t thread);
  bool finish(pid_t thread, Call call);

  std::map<pid_t, Sleep> sleeps_;
  std::map<pid_t, Call> calls_;
  Clock::time_point next_look_;
  bool is_ending_ = false;
};

}  // namespace archreg
