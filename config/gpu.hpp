#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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

// The known GPUs that have about this much memory, the nearest first.
std::vector<Gpu> gpus_of_size(std::uint64_t bytes);

// This is assumed on a host that has none.
Gpu usual_gpu();

inline constexpr unsigned most_described_gpus = 4096;

// How many GPUs there are. Throws UsageError, which starts with `origin`.
unsigned parse_device_count(const std::string& text, const std::string& origin);

// What an engine is told of the machine that it starts on.
struct Hardware {
  Gpu gpu;  // A GPU build is told of this, unless it was not given and the host has its own.
  bool is_gpu_given = false;
  std::optional<unsigned> devices;
  std::optional<std::uint64_t> memory_budget;

  bool operator==(const Hardware&) const = default;
};

}  // namespace archreg
