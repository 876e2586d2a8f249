#include "support/parallel.hpp"

#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace archreg {

void for_each_in_parallel(std::size_t count, unsigned threads,
                          const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr first_error;
  const auto take_turns = [&] {
    try {
      for (std::size_t index = 0; !has_failed && (index = next++) < count;) work(index);
    } catch (...) {
      if (!has_failed.exchange(true)) first_error = std::current_exception();
    }
  };
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min<std::size_t>(threads, count))
      helpers.emplace_back(take_turns);
  } catch (const std::system_error&) {
    take_turns();  // Short of threads, it only takes longer.
  }
  take_turns();
  helpers.clear();
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace archreg
