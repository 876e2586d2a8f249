#include "tools/run/stderr_tap.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::size_t kept_bytes = 16 << 10;

// A cut may fall inside a secret, which would then escape masking.
std::string from_first_whole_word(std::string text) {
  const std::size_t gap = text.find_first_of(" \n");
  return text.size() < kept_bytes || gap == std::string::npos ? text : text.erase(0, gap + 1);
}

}  // namespace

struct StderrTap::Tail {
  std::atomic<std::uint64_t> received;  // Counted before the bytes leave the pipe.
  std::atomic<std::uint64_t> passed_on;
  std::array<char, kept_bytes> ring;

  // It outlives archreg if the command leaves a background process that still writes.
  [[noreturn]] void relay(int input) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    dup2(input, STDIN_FILENO);
    close(STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    std::array<char, 65536> buffer;
    for (pollfd source{STDIN_FILENO, POLLIN}; poll(&source, 1, -1) != 0;) {
      int waiting = 0;
      ioctl(STDIN_FILENO, FIONREAD, &waiting);
      const std::size_t size = std::min<std::size_t>(waiting, buffer.size());
      const std::uint64_t start = received.fetch_add(size);
      if (size == 0 || read(STDIN_FILENO, buffer.data(), size) != static_cast<ssize_t>(size)) break;
      for (std::size_t i = 0; i < size; ++i) ring[(start + i) % ring.size()] = buffer[i];
      if (!write_all(STDERR_FILENO, {buffer.data(), size})) break;
      passed_on += size;
    }
    _exit(0);
  }
};

StderrTap::StderrTap() {
  struct stat error{};
  struct stat output{};
  if (fstat(STDERR_FILENO, &error) != 0) return;
  if (S_ISREG(error.st_mode)) file_start_ = error.st_size;
  if (!S_ISFIFO(error.st_mode) && !S_ISSOCK(error.st_mode)) return;
  // After 2>&1 both must go through one pipe, or their order would change.
  relays_stdout_ = fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == error.st_dev &&
                   output.st_ino == error.st_ino;
  start_relay();
}

StderrTap::~StderrTap() {
  if (tail_ != nullptr) munmap(tail_, sizeof(Tail));
}

void StderrTap::start_relay() {
  void* memory =
      mmap(nullptr, sizeof(Tail), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_system_error("cannot allocate memory");
  tail_ = new (memory) Tail{};
  Pipe pipe = make_pipe();
  relay_ = fork();
  if (relay_ < 0) throw_system_error("cannot start a process");
  if (relay_ == 0) tail_->relay(pipe.reader.get());
  relay_input_ = std::move(pipe.writer);
}

void StderrTap::connect_child() const {
  if (!relay_input_) return;
  dup2(relay_input_.get(), STDERR_FILENO);
  if (relays_stdout_) dup2(relay_input_.get(), STDOUT_FILENO);
}

std::string StderrTap::finish() {
  std::string text;
  if (file_start_ >= 0) {
    const Descriptor file = open_for_reading("/proc/self/fd/2");
    const off_t end = lseek(file.get(), 0, SEEK_END);
    lseek(file.get(), std::max<off_t>(file_start_, end - static_cast<off_t>(kept_bytes)), SEEK_SET);
    read_some(file.get(), text);
  }
  if (tail_ != nullptr) {
    int waiting = 0;
    ioctl(relay_input_.get(), FIONREAD, &waiting);
    const std::uint64_t at_most = tail_->received + waiting;
    // The relay may have taken some of `waiting` since, so an empty pipe also ends the wait.
    while (tail_->passed_on < at_most && (waiting > 0 || tail_->passed_on < tail_->received) &&
           waitpid(relay_, nullptr, WNOHANG) == 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      ioctl(relay_input_.get(), FIONREAD, &waiting);
    }
    relay_input_.reset();
    const std::uint64_t end = tail_->passed_on;
    for (std::uint64_t at = end - std::min<std::uint64_t>(end, kept_bytes); at < end; ++at) {
      text += tail_->ring[at % kept_bytes];
    }
    // With no writer left it ends at once, and should not be left for init to reap.
    for (int waits = 0; waits < 100 && waitpid(relay_, nullptr, WNOHANG) == 0; ++waits) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  return from_first_whole_word(std::move(text));
}

}  // namespace archreg
