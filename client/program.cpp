#include "client/program.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/cancellation.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/spawn.hpp"

namespace archreg {
namespace {

std::string program_beside_library() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&program_beside_library), &library) == 0) return {};
  return parent_folder(real_path(library.dli_fname)) + "/" ARCHREG_LIBRARY_TO_BIN "/archreg";
}

// Unlike a pipe, it cannot fill up or raise SIGPIPE in the host.
Descriptor file_holding(std::string_view content) {
  Descriptor file(memfd_create("archreg-input", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content) || lseek(file.get(), 0, SEEK_SET) != 0) {
    throw_system_error("cannot hand the config over");
  }
  return file;
}

// The host may ignore SIGCHLD or reap children itself, so the exit status is never relied on.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    // Only a child that has not been reaped still owns its id.
    if (waitpid(pid_, nullptr, WNOHANG) != 0) return;
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  bool is_running() const {
    siginfo_t state{};
    return waitid(P_PID, pid_, &state, WEXITED | WNOHANG | WNOWAIT) == 0 && state.si_pid == 0;
  }

  // It then removes its scratch files, which SIGKILL would leave.
  void ask_to_end() const {
    if (is_running()) kill(pid_, SIGTERM);
    for (int waits = 0; waits < 200 && is_running(); ++waits) poll(nullptr, 0, 5);
  }

 private:
  pid_t pid_;
};

// A fork elsewhere in the host may hold the pipe open, so its end is not waited for alone.
std::string read_output(const Child& child, int output, int cancel) {
  std::string printed;
  for (bool was_running = true;; was_running = child.is_running()) {
    if (wait_until_ready(output, POLLIN, cancel, std::chrono::milliseconds(100))) {
      if (!read_some(output, printed)) return printed;
    } else if (!was_running) {
      return printed;
    }
  }
}

}  // namespace

Program::Program(const Environment& environment)
    : environment_(environment.assignments()), path_(program_beside_library()) {
  if (access(path_.c_str(), X_OK) != 0) path_ = environment.find_program("archreg").value_or("");
}

std::string Program::run(const Strings& arguments, int cancel, std::string_view input) const {
  if (path_.empty()) throw Error("the archreg program is neither beside libarchreg nor on PATH");
  Strings command = arguments;
  command.insert(command.begin(), path_);
  Pipe output = make_pipe();
  const Descriptor given = input.empty() ? Descriptor() : file_holding(input);
  const Child child(spawn({command, environment_, given.get(), output.writer.get()}));
  output.writer.reset();

  std::string printed;
  try {
    printed = read_output(child, output.reader.get(), cancel);
  } catch (const Error&) {
    child.ask_to_end();
    throw;
  }
  if (!printed.starts_with("{") || !printed.ends_with("}\n")) {
    throw Error(path_ + " ended without an answer; run 'archreg doctor' to see why");
  }
  printed.pop_back();
  return printed;
}

}  // namespace archreg
