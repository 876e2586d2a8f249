#pragma once

#include <thread>

#include "registry/cache/inputs.hpp"

namespace archreg {

// While it lives, it has `reader` digest the libraries that this process's workers have loaded. An
// engine's are gigabytes, and its import leaves the other cores idle.
class EarlyDigests {
 public:
  explicit EarlyDigests(InputReader& reader);

 private:
  std::jthread thread_;
};

}  // namespace archreg
