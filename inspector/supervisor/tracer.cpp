#include "inspector/supervisor/tracer.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "diagnosis/protocol/memory_map.hpp"
#include "inspector/supervisor/proc.hpp"
#include "inspector/supervisor/stacks.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t most_failed_descendants = 1024;
constexpr std::size_t most_hung_threads = 16;

pid_t process_of(pid_t thread) {
  return parse_number<pid_t>(proc::status_field(thread, "Tgid")).value_or(thread);
}

bool is_stop_signal(int signal) {
  return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool is_harmless_by_default(int signal) {
  return signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT ||
         is_stop_signal(signal);
}

Fault describe_signal(pid_t thread, const siginfo_t& info) {
  Fault fault{.signal = info.si_signo, .code = info.si_code};
  if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE) {
    fault.sender = info.si_pid;
    fault.sender_name = proc::name(info.si_pid);
    fault.sender_is_watched =
        proc::status_field(info.si_pid, "TracerPid") == std::to_string(getpid());
  } else if (info.si_code > 0 && info.si_code != SI_KERNEL && is_crash_signal(info.si_signo)) {
    const auto address = reinterpret_cast<std::uint64_t>(info.si_addr);
    fault.address = address;
    if (fault.signal == SIGILL) fault.instruction = proc::read_memory(thread, address, 8);
    fault.stack_overflow = fault.signal == SIGSEGV && is_stack_overflow(thread, address);
  }
  return fault;
}

void record_process(pid_t thread, Ending& ending) {
  ending.mapped = MemoryMap(proc::read(thread, "maps")).code_files();
  ending.program = link_target(proc::path(thread, "exe"));
  ending.working_folder = link_target(proc::path(thread, "cwd"));
  ending.command = proc::read_list(thread, "cmdline");
  ending.environment = proc::read_list(thread, "environ");
  ending.peak_memory = proc::peak_resident_bytes(thread);
}

std::string explain_refusal(pid_t child, int code) {
  const auto tracer = parse_number<pid_t>(proc::status_field(child, "TracerPid")).value_or(0);
  if (tracer != 0)
    return "ptrace was refused because " + proc::name(tracer) + " is tracing already";
  return "ptrace was refused (" + error_text(code) + ")";
}

}  // namespace

Descriptor watch_signals(std::initializer_list<int> others) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int signal : others) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Descriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor) throw_system_error("cannot watch signals");
  return descriptor;
}

Tracer::Tracer(Launch launch) : launch_(std::move(launch)), cgroup_kills_(cgroup_kill_count()) {
  const std::vector<char*> command = c_strings(launch_.command);

  Pipe gate = make_pipe();
  Pipe errors = make_pipe();
  const pid_t parent = getpid();
  root_ = fork();
  if (root_ < 0) throw_system_error("cannot start a process");
  if (root_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    gate.writer.reset();
    std::string nothing;
    read_some(gate.reader.get(), nothing);  // Until the parent has attached.
    if (getppid() != parent) _exit(127);
    launch_.prepare_child();
    // systemd hands sockets and its watchdog only to the process that these name.
    for (const char* name : {"LISTEN_PID=", "WATCHDOG_PID="}) {
      std::ranges::replace(launch_.environment, name + std::to_string(parent),
                           name + std::to_string(getpid()));
    }
    const std::vector<char*> environment = c_strings(launch_.environment);
    (launch_.may_be_shell_script ? execvpe : execve)(launch_.program.c_str(), command.data(),
                                                     environment.data());
    const int code = errno;
    write_all(errors.writer.get(), std::to_string(code));
    _exit(code == ENOENT ? 127 : 126);
  }
  exec_errors_ = std::move(errors.reader);
  fcntl(exec_errors_.get(), F_SETFL, O_NONBLOCK);

  if (!launch_.use_ptrace) {
    why_untraced_ = "ptrace is turned off";
  } else if (ptrace(PTRACE_SEIZE, root_, 0, trace_options()) != 0) {
    why_untraced_ = explain_refusal(root_, errno);
  }
}

int Tracer::exec_error() const {
  std::string code;
  read_some(exec_errors_.get(), code);
  return parse_number<int>(code).value_or(0);
}

long Tracer::trace_options() const {
  return PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
         PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
         (launch_.dies_with_tracer ? PTRACE_O_EXITKILL : 0);
}

void Tracer::let_go(pid_t thread, int signal) {
  const pid_t process = process_of(thread);
  if (let_go_.insert(process).second) record_process(thread, endings_[process]);
  ptrace(PTRACE_DETACH, thread, 0, signal);
}

void Tracer::take_back(pid_t thread) {
  const pid_t process = process_of(thread);
  std::vector<pid_t> family = proc::descendants(process);
  family.push_back(process);
  for (const pid_t member : family) {
    if (launch_.must_not_trace && launch_.must_not_trace(member)) continue;
    // A thread that is watched already refuses this, and nothing is lost.
    for (const pid_t each : proc::threads(member)) ptrace(PTRACE_SEIZE, each, 0, trace_options());
  }
}

void Tracer::poll() {
  // Bounded, so that a storm of forks or signals cannot keep the caller from its deadline.
  for (int handled = 0; handled < 256; ++handled) {
    int status = 0;
    rusage usage{};
    const pid_t thread = wait4(-1, &status, __WALL | WNOHANG | WUNTRACED | WCONTINUED, &usage);
    if (thread <= 0) return;
    handle(thread, status, usage.ru_maxrss);
  }
  raise(SIGCHLD);
}

void Tracer::handle(pid_t thread, int status, long peak_kibibytes) {
  if (WIFEXITED(status) || WIFSIGNALED(status)) return on_end(thread, status, peak_kibibytes);
  const int event = status >> 16;
  const int signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
  const int delivered = event == 0 && signal != call_stop ? signal : 0;
  if (launch_.must_follow_call && launch_.must_follow_call(thread, event, signal)) {
    if (delivered != 0) on_signal(thread, delivered);
    ptrace(PTRACE_SYSCALL, thread, 0, 0);
    return;
  }
  if (event == PTRACE_EVENT_STOP && is_stop_signal(signal)) {
    if (thread == root_) root_stop_ = signal;
    ptrace(PTRACE_LISTEN, thread, 0, 0);
    return;
  }
  if (event == PTRACE_EVENT_EXEC) return on_program(thread);
  if (event == PTRACE_EVENT_EXIT) on_exit_stop(thread);
  const bool lets_go = (delivered != 0 || event == PTRACE_EVENT_CLONE) && launch_.must_let_go &&
                       launch_.must_let_go(thread, delivered);
  if (delivered != 0) on_signal(thread, delivered);
  if (lets_go) return let_go(thread, delivered);
  // Only an untraced process cannot be resumed, and it reports nothing but stops and continues.
  const bool resumed = signal != 0 && ptrace(PTRACE_CONT, thread, 0, delivered) == 0;
  if (thread == root_) root_stop_ = !resumed && is_stop_signal(signal) ? signal : 0;
}

void Tracer::on_program(pid_t process) {
  for (auto earlier = failed_descendants_.rbegin(); earlier != failed_descendants_.rend();
       ++earlier) {
    if (std::exchange(earlier->is_followed_by_program, true)) break;
  }
  if (let_go_.erase(process) != 0) endings_.erase(process);
  const bool is_left_alone = launch_.must_not_trace && launch_.must_not_trace(process);
  if (is_left_alone && process == root_) why_untraced_ = "the program does not work under ptrace";
  ptrace(is_left_alone ? PTRACE_DETACH : PTRACE_CONT, process, 0, 0);
}

void Tracer::on_child_signal(pid_t thread) {
  siginfo_t info{};
  if (let_go_.empty() || ptrace(PTRACE_GETSIGINFO, thread, 0, &info) != 0) return;
  const bool was_signalled = info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED;
  if (!let_go_.contains(info.si_pid) || (!was_signalled && info.si_code != CLD_EXITED)) return;
  on_end(info.si_pid, was_signalled ? info.si_status : W_EXITCODE(info.si_status, 0), 0);
}

Ending& Tracer::ending_of(pid_t thread) { return endings_[process_of(thread)]; }

void Tracer::on_signal(pid_t thread, int signal) {
  if (signal == SIGCHLD) return on_child_signal(thread);
  siginfo_t info{};
  if (is_harmless_by_default(signal) || ptrace(PTRACE_GETSIGINFO, thread, 0, &info) != 0) return;
  // A caught signal is the program's own business, unless it goes on to die in the handler.
  if (proc::catches_signal(thread, signal)) {
    if (is_crash_signal(signal)) {
      handled_faults_[thread] = {describe_signal(thread, info), next_instruction(thread)};
    }
  } else if (is_crash_signal(signal)) {
    record_death(thread, describe_signal(thread, info));
  } else if (Ending& ending = ending_of(thread); ending.backtrace.empty()) {
    ending.fault = describe_signal(thread, info);
  }
}

void Tracer::record_death(pid_t thread, const std::optional<Fault>& fault) {
  Ending& ending = ending_of(thread);
  if (!ending.backtrace.empty()) return;
  record_process(thread, ending);
  Unwound stack = Unwinder(thread).unwind(thread);
  ending.fault = fault;
  // Handlers such as Python's faulthandler report a fault, then raise it again or exit.
  const auto first = handled_faults_.find(thread);
  if (first != handled_faults_.end() && stack.interrupted_frame &&
      stack.interrupted_address == first->second.second) {
    ending.fault = first->second.first;
    stack.frames.erase(stack.frames.begin(),
                       stack.frames.begin() + static_cast<long>(*stack.interrupted_frame));
  }
  ending.backtrace = std::move(stack.frames);
}

void Tracer::on_exit_stop(pid_t thread) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, thread, 0, &message);
  const auto status = static_cast<int>(message);
  const pid_t process = process_of(thread);
  if (process != thread) threads_.insert(thread);
  if (WIFSIGNALED(status)) {
    if (Ending& ending = endings_[process]; ending.program.empty()) record_process(thread, ending);
    return;
  }
  // Every thread stops here, and only the one that called exit says anything about why.
  const std::string call = proc::read(thread, "syscall");
  const bool ends_process = call.empty() || call.starts_with(std::to_string(SYS_exit_group) + " ");
  if (ends_process && launch_.wants_exit_stack(process, WEXITSTATUS(status))) {
    record_death(thread, std::nullopt);
  }
}

void Tracer::on_end(pid_t thread, int status, long peak_kibibytes) {
  handled_faults_.erase(thread);
  let_go_.erase(thread);
  if (threads_.erase(thread) != 0) return;
  auto known = endings_.extract(thread);
  Ending ending = known ? std::move(known.mapped()) : Ending{};
  ending.pid = thread;
  ending.peak_memory = std::max<std::uint64_t>(ending.peak_memory, peak_kibibytes * 1024);
  ending.take_wait_status(status);
  // Without a stack, a fault is only the last uncaught signal, which may have been ignored.
  if (ending.fault && ending.backtrace.empty() && ending.fault->signal != ending.signal) {
    ending.fault.reset();
  }
  if (ending.signal == SIGKILL && ending.limit == Limit::none) {
    const auto kills = cgroup_kill_count();
    if (kills > std::exchange(cgroup_kills_, kills)) ending.limit = Limit::cgroup_memory;
  }
  if (thread == root_) {
    root_ending_ = std::move(ending);
  } else if (known && !ending.is_clean()) {
    // In a long run the oldest go first, except for the very first.
    if (failed_descendants_.size() == most_failed_descendants) {
      failed_descendants_.erase(failed_descendants_.begin() + 1);
    }
    failed_descendants_.push_back(std::move(ending));
  }
}

void Tracer::record_hang(pid_t process) {
  std::vector<pid_t> stopped;
  std::vector<pid_t> threads = proc::threads(process);
  std::ranges::sort(threads, {},
                    [&](pid_t thread) { return std::pair(thread != process, thread); });
  threads.resize(std::min(threads.size(), most_hung_threads));
  // A thread in uninterruptible sleep never stops.
  const auto give_up = Clock::now() + 500ms;
  for (const pid_t thread : threads) {
    if (ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0) continue;
    siginfo_t stop{};
    while (waitid(P_PID, thread, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           stop.si_pid == 0 && Clock::now() < give_up) {
      std::this_thread::sleep_for(200us);
    }
    if (stop.si_code == CLD_TRAPPED) stopped.push_back(thread);
  }
  if (stopped.empty()) return;
  Ending& ending = endings_[process];
  record_process(stopped[0], ending);
  const Unwinder unwinder(stopped[0]);
  ending.fault.reset();
  ending.backtrace = unwinder.unwind(stopped[0]).frames;
  for (std::size_t i = 1; i < stopped.size(); ++i) {
    ending.other_threads.push_back({proc::name(stopped[i]), unwinder.unwind(stopped[i]).frames});
  }
}

void Tracer::enforce(pid_t process, Limit limit) {
  Ending& ending = endings_[process];
  if (ending.limit != Limit::none) return;
  ending.limit = limit;
  ending.peak_memory = proc::peak_resident_bytes(process);
  if (why_untraced_.empty()) record_hang(process);
  kill(process, SIGKILL);
}

std::vector<Ending> Tracer::unreaped_over_limit() const {
  std::vector<Ending> found;
  for (const auto& [process, ending] : endings_) {
    if (ending.limit != Limit::none) found.emplace_back(ending).pid = process;
  }
  return found;
}

void Tracer::kill_all() {
  // Even SIGKILL does not end a process that is stuck in a driver; it is then left to die later.
  const auto give_up = Clock::now() + 5s;
  while (Clock::now() < give_up) {
    int status = 0;
    const pid_t thread = waitpid(-1, &status, __WALL | WNOHANG);
    if (thread < 0) return;
    if (thread > 0 && WIFSTOPPED(status)) {
      kill(thread, SIGKILL);
      ptrace(PTRACE_CONT, thread, 0, 0);
    } else if (thread == 0) {
      for (const pid_t process : proc::descendants(getpid())) kill(process, SIGKILL);
      std::this_thread::sleep_for(200us);
    }
  }
}

}  // namespace archreg
