#pragma once

#include <cstdint>
#include <string>

namespace archreg {

// A GPU as it is described to an engine.
struct Gpu {
  std::string name;
  unsigned major = 0;  // These two are CUDA's compute capability.
  unsigned minor = 0;
  std::uint64_t memory_bytes = 0;

  bool operator==(const Gpu&) const = default;
};

// Reads a common name, such as "A100-80GB", or "cuda:9.0:80GiB". Throws UsageError.
Gpu parse_gpu(const std::string& text);

// This is assumed on a host that has none.
Gpu usual_gpu();

}  // namespace archreg
