#include "check/search_rounds.hpp"

#include <condition_variable>
#include <thread>

#include "support/error.hpp"

namespace archreg {

void run_rounds(Trials& trials, const NextAttempts& next, const TryOut& try_out, double seconds,
                const std::stop_token& stop) {
  std::vector<LaunchAttempt> attempts = next(trials);
  if (attempts.empty() || seconds <= 0) return;
  std::stop_source limit;
  const std::stop_callback pass_on(stop, [&] { limit.request_stop(); });
  const std::jthread timer([&](const std::stop_token& is_over) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, is_over, std::chrono::duration<double>(seconds),
                                           [] { return false; });
    limit.request_stop();
  });
  for (; !attempts.empty() && !limit.stop_requested(); attempts = next(trials)) {
    try {
      std::ranges::move(try_out(attempts, limit.get_token()), std::back_inserter(trials));
    } catch (const Error&) {
      if (!limit.stop_requested()) throw;
    }
  }
  if (stop.stop_requested()) throw Error("the search was cancelled");
}

}  // namespace archreg
