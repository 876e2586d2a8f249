#include "daemon/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <utility>

#include "support/printable.hpp"

namespace archreg {

ServiceManager::ServiceManager(Environment& environment)
    : address_(environment.get("NOTIFY_SOCKET")) {
  const auto period = parse_number<std::uint64_t>(environment.get("WATCHDOG_USEC"));
  const auto owner = parse_number<pid_t>(environment.get("WATCHDOG_PID"));
  if (period && owner.value_or(getpid()) == getpid()) {
    watchdog_period_ = std::chrono::microseconds(*period);
  }
  for (const char* name : {"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"}) {
    environment.unset(name);
  }
  if (address_.starts_with('@')) address_[0] = '\0';
  if (!address_.empty() && address_.size() < sizeof(sockaddr_un::sun_path)) {
    socket_.reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  }
}

void ServiceManager::report(bool has_started, const std::string& status) {
  if (!socket_) return;
  Strings lines;
  if (has_started && !std::exchange(has_started_, true)) lines.emplace_back("READY=1");
  if (std::exchange(status_, status) != status) lines.push_back("STATUS=" + printable(status));
  if (const auto now = Clock::now(); now >= next_sign_of_life_) {
    const Clock::duration longest_pause = std::chrono::seconds(10);
    next_sign_of_life_ =
        now + std::min(watchdog_period_.value_or(longest_pause) / 4, longest_pause);
    if (watchdog_period_) lines.emplace_back("WATCHDOG=1");
    // Each inspection has its own deadline, so a first scan that is still going is not stuck.
    if (!has_started_) lines.emplace_back("EXTEND_TIMEOUT_USEC=60000000");
  }
  if (!lines.empty()) send(join(lines, "\n"));
}

void ServiceManager::send(const std::string& message) const {
  if (!socket_) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  address_.copy(address.sun_path, address_.size());
  sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + address_.size());
}

}  // namespace archreg
