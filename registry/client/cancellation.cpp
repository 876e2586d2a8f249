#include "registry/client/cancellation.hpp"

#include <poll.h>

#include <array>

#include "support/error.hpp"

namespace archreg {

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
