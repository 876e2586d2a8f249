#pragma once

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/protocol/observation.hpp"
#include "support/descriptor.hpp"

namespace archreg {

inline constexpr int call_stop = SIGTRAP | 0x80;

// Starts a process and watches it and all its descendants with ptrace, or the process alone by its
// wait status where ptrace is refused. Signals pass through untouched. It reaps every child of
// this process, which must have a single thread.
//
// Boost.Process cannot start these processes: a tracer has to attach between fork and exec, while
// Boost's launcher is blocked waiting for the exec, and has to reap every descendant itself.
class Tracer {
 public:
  struct Launch {
    std::string program;
    Strings command;
    Strings environment;
    std::function<void()> prepare_child;  // Runs between fork and exec.
    bool use_ptrace = true;
    bool dies_with_tracer = true;
    bool may_be_shell_script = false;  // A file that the kernel cannot start then goes to /bin/sh.

    // Whether to take the stack of a process that is about to exit with this code.
    std::function<bool(pid_t, int)> wants_exit_stack;
    // Whether to let go of a process that has just started a program.
    std::function<bool(pid_t)> must_not_trace;
    // Whether to let go of a thread that has stopped for this signal, or with 0 for having started
    // another thread. `take_back` undoes it.
    std::function<bool(pid_t, int)> must_let_go;
    // Hears of every stop, with its ptrace event and its signal. If it gives true, the signal is
    // dropped, and the thread stops again, with `call_stop`, as it next enters or leaves a call.
    std::function<bool(pid_t, int, int)> must_follow_call;
  };

  explicit Tracer(Launch launch);  // Throws Error.

  // Handles whatever has happened. Call it after each SIGCHLD.
  void poll();

  // Watches again a thread that was let go, and all that its process has started meanwhile.
  void take_back(pid_t thread);

  // Kills a process for passing a limit, first taking its threads' stacks if it hangs.
  void enforce(pid_t process, Limit limit);

  // Those killed for passing a limit whose end was not seen, as happens without ptrace.
  std::vector<Ending> unreaped_over_limit() const;

  // Kills and reaps every descendant of this process. Their endings are not recorded.
  void kill_all();

  pid_t root() const { return root_; }
  int take_root_stop() { return std::exchange(root_stop_, 0); }  // A signal, once for each stop.
  const std::optional<Ending>& root_ending() const { return root_ending_; }
  const std::vector<Ending>& failed_descendants() const { return failed_descendants_; }
  void forget_failed_descendants() { failed_descendants_.clear(); }
  const std::string& why_untraced() const { return why_untraced_; }
  int exec_error() const;

 private:
  void handle(pid_t thread, int status, long peak_kibibytes);
  void on_program(pid_t process);
  void on_signal(pid_t thread, int signal);
  void on_child_signal(pid_t thread);
  void let_go(pid_t thread, int signal);
  long trace_options() const;
  void on_exit_stop(pid_t thread);
  void on_end(pid_t thread, int status, long peak_kibibytes);
  void record_death(pid_t thread, const std::optional<Fault>& fault);
  void record_hang(pid_t process);
  Ending& ending_of(pid_t thread);

  Launch launch_;
  pid_t root_ = 0;
  Descriptor exec_errors_;
  std::string why_untraced_;
  std::optional<std::uint64_t> cgroup_kills_;
  int root_stop_ = 0;
  std::set<pid_t> let_go_;  // Processes whose end only their parent will hear of.
  // By thread: the last one that went to a handler, and the instruction that it interrupted.
  std::map<pid_t, std::pair<Fault, std::uint64_t>> handled_faults_;
  std::map<pid_t, Ending> endings_;  // By process, until it is reaped.
  std::set<pid_t> threads_;          // Those known not to lead a process.
  std::optional<Ending> root_ending_;
  std::vector<Ending> failed_descendants_;
};

// Blocks SIGCHLD and `others`, and returns a descriptor that reads them.
Descriptor watch_signals(std::initializer_list<int> others);

}  // namespace archreg
