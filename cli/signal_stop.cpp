#include "cli/signal_stop.hpp"

#include <condition_variable>

namespace archreg {

void SignalStop::begin() {
  // A handler can do no more than note the signal.
  const auto watch = [this](const std::stop_token& is_over) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!is_over.stop_requested() && !Interruption::has_come())
      pause.wait_for(lock, is_over, std::chrono::milliseconds(20), [] { return false; });
    if (Interruption::has_come()) source_.request_stop();
  };
  try {
    watcher_ = std::jthread(watch);
    interruption_.emplace();
  } catch (const std::system_error&) {
    return;  // Short of threads, a signal ends the process at once.
  }
}

void SignalStop::end() {
  watcher_ = {};
  Interruption::check();
  interruption_.reset();
}

}  // namespace archreg
