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
  // True if none has changed since the last call, which was for the same inputs. After false, the
  // caller must look at them itself.
  bool vouches_for(const std::vector<Input>& inputs);

 private:
  class Setter;

  bool has_news() const;

  Descriptor events_;                    // Empty where inotify does not tell.
  std::vector<std::uint64_t> subjects_;  // Sorted digests of a watch's number and a name.
  std::chrono::steady_clock::time_point renewal_;
};

}  // namespace archreg
