#include "run/helper_process.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "support/error.hpp"

namespace archreg {
namespace {

std::span<char> own_arguments;

void close_all_but(std::vector<int> kept) {
  std::ranges::sort(kept);
  for (int number = 0; number < kept.back(); ++number) {
    if (!std::ranges::binary_search(kept, number)) close(number);
  }
  closefrom(kept.back() + 1);
}

}  // namespace

void set_own_arguments(char* first, const char* command) {
  own_arguments = {first, static_cast<std::size_t>(command - first)};
}

pid_t start_helper(const char* name, std::vector<int> kept, const std::function<void()>& work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t helper = fork();
  if (helper == 0) {
    prctl(PR_SET_NAME, name);
    std::ranges::fill(own_arguments, '\0');
    close_all_but(std::move(kept));
    work();
    _exit(0);
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (helper < 0) throw_system_error("cannot start a process");
  return helper;
}

}  // namespace archreg
