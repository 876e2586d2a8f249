#pragma once

#include "support/strings.hpp"

namespace archreg {

// What a log shows of the launch's GPUs, in its own words. Each may be empty.
struct LoggedGpu {
  std::string name;
  std::string memory;      // "22.05 GiB"
  std::string capability;  // "8.6"
  std::string count;
};

struct GpuOptions {
  Strings options;    // archreg's own, which describe that GPU.
  std::string doubt;  // A sentence, if the log leaves open which GPU it is.
};

GpuOptions options_for(const LoggedGpu& gpu);

}  // namespace archreg
