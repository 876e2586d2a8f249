#include "client/cancellation.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>

#include "support/error.hpp"

namespace archreg {

Cancellation::Cancellation() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), owner_(getpid()) {
  if (!event_) throw_system_error("cannot make a token");
}

void Cancellation::cancel() {
  is_cancelled_ = true;
  if (owner_ == getpid()) eventfd_write(event_.get(), 1);
}

int Cancellation::descriptor() {
  const pid_t self = getpid();
  for (pid_t seen = owner_; seen != self; seen = owner_) {
    if (seen == -self || !owner_.compare_exchange_strong(seen, -self)) {
      sched_yield();
      continue;
    }
    const Descriptor own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const bool is_replaced = own && dup3(own.get(), event_.get(), O_CLOEXEC) >= 0;
    owner_ = is_replaced ? self : seen;
    if (!is_replaced) throw_system_error("cannot use the token after a fork");
    if (is_cancelled_) cancel();
  }
  return event_.get();
}

bool wait_until_ready(int descriptor, short events, int cancel,
                      std::optional<std::chrono::milliseconds> patience) {
  using namespace std::chrono;
  std::array<pollfd, 2> watched{{{descriptor, events}, {cancel, POLLIN}}};
  const auto start = steady_clock::now();
  while (true) {
    // A host's profiler or timer may interrupt this many times a second.
    const auto waited = duration_cast<milliseconds>(steady_clock::now() - start);
    const auto left = patience ? std::max(*patience - waited, 0ms) : -1ms;
    const int ready = poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    if (ready < 0 && errno == EINTR) continue;
    if (ready < 0) throw_system_error("cannot wait");
    if (watched[1].revents != 0) throw Error("the call was cancelled");
    return ready > 0;
  }
}

}  // namespace archreg
