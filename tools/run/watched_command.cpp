#include "tools/run/watched_command.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <chrono>
#include <deque>

#include "inspector/elf/elf_symbols.hpp"
#include "inspector/supervisor/proc.hpp"
#include "inspector/supervisor/tracer.hpp"
#include "support/files.hpp"
#include "tools/run/stderr_tap.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Debuggers and LeakSanitizer use ptrace themselves, and a process can have only one tracer.
class PtraceUsers {
 public:
  bool includes(pid_t process) {
    const std::string file = proc::path(process, "exe");
    const auto [known, is_new] = programs_.try_emplace(link_target(file));
    if (is_new) {
      const ElfSymbols symbols = read_elf_symbols(file);
      known->second = symbols.exports.contains("__lsan_do_leak_check") ||
                      std::ranges::any_of(symbols.imports, [](const Import& import) {
                        return has({"ptrace", "__asan_init", "__lsan_init"}, import.name);
                      });
    }
    return known->second;
  }

 private:
  std::map<std::string, bool> programs_;
};

// Passes on the signals that were meant for the command and did not reach it by themselves.
class SignalRelay {
 public:
  explicit SignalRelay(Descriptor signals) : signals_(std::move(signals)) {}

  void wait() const {
    pollfd watched{signals_.get(), POLLIN};
    poll(&watched, 1, pending_.empty() ? -1 : 5);
  }

  void collect() {
    for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) must_stop_ = true;
      if (signal == SIGCONT) must_stop_ = false;
      // A terminal signals the whole process group, but on hanging up only the session's leader.
      const bool reached_group = info.ssi_code == SI_KERNEL && signal != SIGALRM &&
                                 (signal != SIGHUP || getsid(0) != getpid());
      if (signal == SIGCHLD || reached_group) continue;
      pending_.push_back({signal, static_cast<pid_t>(info.ssi_pid), Clock::now() + 15ms});
    }
  }

  // Each waits a moment, to show whether its sender signalled the whole group.
  void deliver(Tracer& tracer) {
    for (; !pending_.empty() && Clock::now() >= pending_[0].due; pending_.pop_front()) {
      const Pending& next = pending_[0];
      if (!tracer.root_was_sent(next.signal, next.sender)) kill(tracer.root(), next.signal);
    }
    // The shell is waiting to see this process stop.
    if (tracer.root_is_stopped() && std::exchange(must_stop_, false)) raise(SIGSTOP);
  }

 private:
  struct Pending {
    int signal;
    pid_t sender;
    Clock::time_point due;
  };

  Descriptor signals_;
  std::deque<Pending> pending_;
  bool must_stop_ = false;
};

}  // namespace

Observation watch_command(const std::string& program, const Strings& command,
                          const Environment& environment, bool use_ptrace) {
  sigset_t original_mask;
  sigprocmask(SIG_BLOCK, nullptr, &original_mask);
  const auto original_child_handling = std::signal(SIGCHLD, SIG_DFL);
  StderrTap tap;
  SignalRelay relay(watch_signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                   SIGABRT, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}));
  PtraceUsers ptrace_users;
  Tracer tracer({.program = program,
                 .command = command,
                 .environment = environment.assignments(),
                 .prepare_child =
                     [&] {
                       tap.connect_child();
                       std::signal(SIGCHLD, original_child_handling);
                       sigprocmask(SIG_SETMASK, &original_mask, nullptr);
                     },
                 .use_ptrace = use_ptrace,
                 .dies_with_tracer = false,
                 .wants_exit_stack = [](pid_t, int code) { return code != 0; },
                 .must_not_trace = [&](pid_t process) { return ptrace_users.includes(process); }});
  while (!tracer.root_ending()) {
    relay.wait();
    relay.collect();
    tracer.poll();
    if (!tracer.root_ending()) relay.deliver(tracer);
  }
  return {.worker = *tracer.root_ending(),
          .descendants = tracer.failed_descendants(),
          .standard_error = tap.finish(),
          .why_untraced = tracer.why_untraced(),
          .exec_error = tracer.exec_error()};
}

}  // namespace archreg
