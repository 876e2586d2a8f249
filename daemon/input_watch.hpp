#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "registry/cache/inputs.hpp"
#include "support/descriptor.hpp"

namespace archreg {

// Spares a daemon the stat of an engine's thousands of inputs, where inotify can vouch for them.
class InputWatch {
 public:
  // True if none has changed since `renew`. After false, the caller renews, and then looks itself.
  bool is_quiet();

  // Where inotify cannot tell, this leaves a watch that is never quiet, and does not try again
  // soon.
  void renew(const std::vector<Input>& inputs);

 private:
  class Setter;

  bool has_news() const;

  Descriptor events_;                    // Empty where inotify does not tell.
  std::vector<std::uint64_t> subjects_;  // Sorted digests of a watch's number and a name.
  std::chrono::steady_clock::time_point renewal_;
};

}  // namespace archreg
