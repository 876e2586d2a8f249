#include "run/bounded_child.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "inspector/supervisor/proc.hpp"
#include "run/helper_process.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/scratch_folder.hpp"
#include "support/spawn.hpp"

namespace archreg {
namespace {

// A process in the driver's hands may take long to die. The keeper then waits for it alone.
constexpr int clean_up_milliseconds = 2000;

// A blocked signal stays pending even if it is ignored, as SIGHUP is under nohup.
Descriptor watch_ending_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int harmless : {SIGCHLD, SIGCONT, SIGPIPE, SIGURG, SIGWINCH})
    sigdelset(&signals, harmless);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      sigdelset(&signals, signal);
  }
  Descriptor watch(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!watch) throw_system_error("cannot watch signals");
  return watch;
}

// The launch's own leftovers are also below archreg, and are not to be touched. So a helper adopts
// whatever the program starts, and clears up once `life` is closed.
void keep_program(const Strings& command, const Environment& environment, int life, int output) {
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  try {
    spawn({.command = command, .environment = environment.assignments(), .output = output});
  } catch (const Error&) {
    return;  // Its caller gets no output.
  }
  close(output);
  std::string nothing;
  read_some(life, nothing);
  do {
    for (const pid_t process : proc::descendants(getpid())) kill(process, SIGKILL);
  } while (wait(nullptr) > 0);
  remove_abandoned_scratch(environment);
}

}  // namespace

ChildOutcome run_bounded(const Strings& command, const Environment& environment,
                         std::chrono::steady_clock::time_point deadline) {
  using namespace std::chrono;
  const Descriptor signals = watch_ending_signals();
  Pipe life = make_pipe();
  Pipe output = make_pipe();
  Pipe clean_up = make_pipe();
  const pid_t keeper = start_helper(
      "search-keeper", {life.reader.get(), output.writer.get(), clean_up.writer.get()},
      [&] { keep_program(command, environment, life.reader.get(), output.writer.get()); });
  output.writer.reset();
  clean_up.writer.reset();

  ChildOutcome outcome;
  std::array<pollfd, 2> watched{{{signals.get(), POLLIN}, {output.reader.get(), POLLIN}}};
  while (outcome.end == ChildOutcome::End::finished) {
    const auto left = ceil<milliseconds>(deadline - steady_clock::now());
    if (left <= 0ms) {
      outcome.end = ChildOutcome::End::out_of_time;
    } else if (poll(watched.data(), watched.size(), static_cast<int>(left.count())) <= 0) {
      continue;
    } else if (watched[0].revents != 0) {
      outcome.end = ChildOutcome::End::interrupted;
    } else if (!read_some(output.reader.get(), outcome.output)) {
      break;
    }
  }
  life.writer.reset();
  pollfd end{clean_up.reader.get(), POLLIN};
  if (poll(&end, 1, clean_up_milliseconds) > 0) waitpid(keeper, nullptr, 0);
  return outcome;
}

}  // namespace archreg
