#include "tests/harness/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace harness {
namespace {

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

int output_file() {
  const int file = memfd_create("output", MFD_CLOEXEC);
  fcntl(file, F_SETFL, O_APPEND);
  return file;
}

std::string content_of(int descriptor) {
  return read_whole("/proc/self/fd/" + std::to_string(descriptor));
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Document Finished::json() const {
  Document document = Document::parse(out, nullptr, false);
  if (document.is_discarded()) throw std::runtime_error("stdout is not JSON: " + out + "\n" + err);
  return document;
}

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "exit " << finished.code << "\nstdout: " << finished.out.substr(0, 8000)
                << "\nstderr: " << finished.err.substr(0, 8000);
}

Child::Child(const Words& command, const Variables& variables, const std::string& folder)
    : out_(output_file()), err_(output_file()) {
  Words arguments = command;
  Words assignments;
  for (const auto& [name, value] : variables) assignments.push_back(name + "=" + value);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out_, 1);
  posix_spawn_file_actions_adddup2(&actions, err_, 2);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int code = posix_spawnp(&pid_, command[0].c_str(), &actions, &attributes,
                                pointers_to(arguments).data(), pointers_to(assignments).data());
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw std::system_error(code, std::generic_category(), command[0]);
}

Child::~Child() {
  if (pid_ != 0) {
    signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

void Child::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

std::string Child::err() const { return content_of(err_); }

Finished Child::wait() {
  int status = 0;
  if (!eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, 540)) {
    throw std::runtime_error("a process hangs; its stderr: " + err());
  }
  pid_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), content_of(out_),
          err()};
}

bool eventually(const std::function<bool()>& condition, int seconds) {
  using namespace std::chrono;
  const auto give_up = steady_clock::now() + std::chrono::seconds(seconds);
  for (auto pause = 1ms; !condition(); pause = std::min(pause + 1ms, 20ms)) {
    if (steady_clock::now() > give_up) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::string read_whole(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  const std::string mark = "\nPPid:\t" + std::to_string(parent) + "\n";
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name[0]) != 0 &&
        read_whole(entry.path() / "status").find(mark) != std::string::npos) {
      children.push_back(std::stoi(name));
    }
  }
  return children;
}

}  // namespace harness
