#include "run/call_resumer.hpp"

#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <climits>

#include "inspector/supervisor/proc.hpp"
#include "inspector/supervisor/tracer.hpp"

namespace archreg {

void CallResumer::watch(pid_t thread) {
  constexpr std::size_t most_watched = 64;
  if (sleeps_.size() < most_watched) sleeps_.try_emplace(thread);
}

void CallResumer::look() {
  if (Clock::now() < next_look_) return;
  next_look_ = Clock::now() + look_period / 2;
  for (auto& [thread, sleep] : sleeps_) {
    const long count = proc::times_blocked(thread);
    if (count == sleep.times_blocked) continue;
    const std::string state = proc::status_field(thread, "State");
    if (state.starts_with('t')) continue;  // `on_stop` is about to ask what it was doing.
    sleep = {count < 0 || state.starts_with('S') ? count : 0, Clock::now()};
  }
  std::erase_if(sleeps_, [](const auto& each) { return each.second.times_blocked < 0; });
}

bool CallResumer::interrupt_transfers() {
  is_ending_ = true;
  bool has_any = false;
  for (const auto& [thread, call] : calls_) {
    has_any |= call.is_transfer && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0;
  }
  return has_any;
}

#if defined(__x86_64__)
namespace {

using Registers = user_regs_struct;

long result_in(const Registers& registers) { return static_cast<long>(registers.rax); }

template <typename Value>
bool peek(pid_t thread, std::uint64_t address, Value& value) {
  const std::string bytes = proc::read_memory(thread, address, sizeof value);
  return bytes.copy(reinterpret_cast<char*>(&value), sizeof value) == sizeof value;
}

// Points a transfer that was cut short at its next bytes. False if it is none, or is complete.
bool skip_what_is_done(pid_t thread, Registers& call) {
  const auto number = call.orig_rax;
  std::uint64_t done = call.rax;
  if (result_in(call) <= 0) return false;
  if (number == SYS_writev) {
    // One piece at a time, since the list is the command's to keep.
    iovec piece{};
    std::uint64_t index = 0;
    for (; index < call.rdx && peek(thread, call.rsi + index * sizeof piece, piece); ++index) {
      if (done < piece.iov_len) break;
      done -= std::exchange(piece.iov_len, 0);
    }
    call.orig_rax = SYS_write;
    call.rsi = reinterpret_cast<std::uint64_t>(piece.iov_base);
    call.rdx = piece.iov_len;
  } else if (number != SYS_write && number != SYS_sendto &&
             (number != SYS_recvfrom || (call.r10 & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)) {
    return false;
  }
  if (done >= call.rdx) return false;
  call.rsi += done;
  call.rdx -= done;
  return true;
}

// Takes the time that has passed off a wait's time-out. False if it is no wait with a time-out.
bool shorten_time_out(pid_t thread, Registers& call, std::chrono::nanoseconds passed) {
  using namespace std::chrono;
  constexpr std::uint64_t epoll_pwait2 = 441;  // Older headers lack it.
  const auto number = call.orig_rax;
  if (result_in(call) != -EINTR) return false;
  if (number == SYS_epoll_wait || number == SYS_epoll_pwait) {
    const milliseconds whole(static_cast<int>(call.r10));
    call.r10 = std::max<long>(ceil<milliseconds>(whole - passed).count(), 0);
    return whole.count() > 0;
  }
  auto* address = number == SYS_rt_sigtimedwait                        ? &call.rdx
                  : number == SYS_semtimedop || number == epoll_pwait2 ? &call.r10
                  : number == SYS_io_getevents                         ? &call.r8
                                                                       : nullptr;
  timespec whole{};
  if (address == nullptr || !peek(thread, *address, whole) || whole.tv_sec > INT_MAX) return false;
  const nanoseconds left =
      std::max(seconds(whole.tv_sec) + nanoseconds(whole.tv_nsec) - passed, nanoseconds(0));
  constexpr std::uint64_t red_zone = 128;  // Below it, the stack is free.
  *address = call.rsp - red_zone - sizeof whole;
  return ptrace(PTRACE_POKEDATA, thread, *address, left / seconds(1)) == 0 &&
         ptrace(PTRACE_POKEDATA, thread, *address + sizeof(long), (left % seconds(1)).count()) == 0;
}

}  // namespace

bool CallResumer::resume(pid_t thread) {
  constexpr std::uint64_t segment_of_64_bit_code = 0x33;
  Call call{.began = Clock::now()};
  if (is_ending_ || ptrace(PTRACE_GETREGS, thread, 0, &call.interrupted) != 0 ||
      call.interrupted.cs != segment_of_64_bit_code) {
    return false;
  }
  // If the present stop is the only thing that it has blocked for since, it is the same call.
  const auto sleep = sleeps_.find(thread);
  if (result_in(call.interrupted) == -EINTR && sleep != sleeps_.end() &&
      sleep->second.times_blocked > 0 &&
      proc::times_blocked(thread) == sleep->second.times_blocked + 1) {
    call.began = sleep->second.since;
  }
  Registers rest = call.interrupted;
  call.is_transfer = skip_what_is_done(thread, rest);
  if (!call.is_transfer && !shorten_time_out(thread, rest, Clock::now() - call.began)) return false;
  // It goes back to the instruction `syscall`, and is meanwhile in no call.
  rest.rip -= 2;
  rest.rax = std::exchange(rest.orig_rax, -1);
  calls_[thread] = call;
  return ptrace(PTRACE_SETREGS, thread, 0, &rest) == 0;
}

bool CallResumer::finish(pid_t thread, Call call) {
  Registers ended{};
  ptrace(PTRACE_GETREGS, thread, 0, &ended);
  const long result = result_in(ended);
  call.interrupted.rax = call.is_transfer ? call.interrupted.rax + std::max(result, 0L) : ended.rax;
  ptrace(PTRACE_SETREGS, thread, 0, &call.interrupted);
  // A stop for the signal that did this follows.
  if (result == -EINTR) sleeps_[thread] = {proc::times_blocked(thread), call.began};
  const bool may_have_more_pieces = call.is_transfer && ended.rax == ended.rdx;
  return may_have_more_pieces && resume(thread);
}

bool CallResumer::on_stop(pid_t thread, int event, int signal) {
  if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) watch(thread);
  if (const auto held = calls_.find(thread); held != calls_.end()) {
    if (signal == call_stop && !std::exchange(held->second.is_entered, true)) return true;
    const Call call = calls_.extract(held).mapped();
    if (signal == call_stop) return finish(thread, call);
    // Something else came first, and must find the call as it was left.
    ptrace(PTRACE_SETREGS, thread, 0, &call.interrupted);
    if (!call.is_transfer) sleeps_[thread] = {proc::times_blocked(thread) - 1, call.began};
  }
  // These two signals say that the rest of a write cannot be done.
  return event == 0 && signal != 0 && signal != call_stop && signal != SIGPIPE &&
         signal != SIGXFSZ && proc::ignores_signal(thread, signal) && resume(thread);
}
#else
// AArch64 has overwritten a call's first argument by the time that a tracer sees the signal.
bool CallResumer::on_stop(pid_t /*thread*/, int /*event*/, int /*signal*/) { return false; }
#endif

}  // namespace archreg
