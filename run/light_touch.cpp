#include "run/light_touch.hpp"

#include <sys/ptrace.h>
#include <sys/user.h>

#include <csignal>

#include "inspector/supervisor/proc.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;

// A stop costs a thread some tens of microseconds, so this rate keeps the cost under 1%.
constexpr auto time_for_each_stop = 10ms;
constexpr int most_stops_at_once = 64;
constexpr auto rest = 200ms;
constexpr std::size_t most_remembered_threads = 4096;

// AArch64 has overwritten the call's first argument by the time that a tracer sees the signal.
bool restart_if_interrupted([[maybe_unused]] pid_t thread, [[maybe_unused]] int signal) {
#if defined(__x86_64__)
  // The kernel's ERESTARTNOHAND restarts the call, unless a handler of another signal runs first.
  constexpr long restart_without_handler = 514;
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, thread, 0, &registers) != 0 ||
      static_cast<long>(registers.orig_rax) < 0 || static_cast<long>(registers.rax) != -EINTR ||
      !proc::ignores_signal(thread, signal)) {
    return false;
  }
  registers.rax = -restart_without_handler;
  return ptrace(PTRACE_SETREGS, thread, 0, &registers) == 0;
#else
  return false;
#endif
}

}  // namespace

// A restart begins a socket's time-out anew, so a stream of ignored signals must not go on
// restarting one call. Between two stops in one call, a thread blocks just twice.
bool LightTouch::is_interrupted_again(pid_t thread, int signal) {
  if (signal == 0 || !restart_if_interrupted(thread, signal)) return false;
  const long now = proc::times_blocked(thread);
  const auto [before, is_first] = switches_at_restart_.try_emplace(thread, now);
  return !is_first && now - std::exchange(before->second, now) <= 2;
}

bool LightTouch::is_too_busy(pid_t thread) {
  const Clock::time_point now = Clock::now();
  Clock::time_point& paid_until = stops_paid_until_[thread];
  paid_until = std::max(paid_until, now) + time_for_each_stop;
  return paid_until - now > most_stops_at_once * time_for_each_stop;
}

bool LightTouch::must_let_go(pid_t thread, int signal) {
  if (stops_paid_until_.size() > most_remembered_threads) stops_paid_until_.clear();
  if (switches_at_restart_.size() > most_remembered_threads) switches_at_restart_.clear();
  // A process that is busy with children must stay watched, or they would not be.
  const bool lets_go = is_interrupted_again(thread, signal) ||
                       (signal != SIGCHLD && is_too_busy(thread) &&
                        (signal == 0 || proc::catches_signal(thread, signal) ||
                         proc::ignores_signal(thread, signal)));
  if (lets_go) resting_until_[thread] = Clock::now() + rest;
  return lets_go;
}

std::vector<pid_t> LightTouch::take_rested() {
  std::vector<pid_t> rested;
  for (auto& [thread, until] : resting_until_) {
    if (Clock::now() < until) continue;
    const auto restart = switches_at_restart_.find(thread);
    if (restart != switches_at_restart_.end() &&
        proc::times_blocked(thread) == restart->second + 1) {
      until += rest;  // It is still in the restarted call.
    } else {
      rested.push_back(thread);
    }
  }
  for (const pid_t thread : rested) resting_until_.erase(thread);
  return rested;
}

}  // namespace archreg
