// Reads every value in a file of weights.
#pragma once

#include <atomic>

#include "model/values/kernels.hpp"
#include "model/values/zero_judgement.hpp"

namespace archreg {

// Of each kind of fault, a file's first ones are listed, and all are counted.
inline constexpr std::size_t most_listed_faults = 100;

struct NonFiniteTensor {
  std::string name;
  Encoding encoding;
  std::uint64_t floats = 0;  // Its values, or its scales if it is quantized.
  NonFinite found;
};

struct ZeroStretch {
  Zeros kind = Zeros::gap;
  ByteRange bytes;
  std::string tensor;       // The first that it damages,
  std::size_t tensors = 0;  // of so many that it reaches.
};

struct FileValues {
  std::string path;
  std::string why_unread;  // If this is set, nothing else is.
  std::uint64_t bytes = 0;
  std::size_t tensors = 0;

  std::vector<NonFiniteTensor> non_finite;
  std::size_t non_finite_tensors = 0;
  std::vector<ZeroStretch> zeros;  // Those that a download left come first.
  std::size_t zero_stretches = 0;
  std::uint64_t zero_bytes = 0;
};

// Other threads may watch a scan by this, and stop it.
struct ScanProgress {
  std::atomic<std::uint64_t> bytes_read = 0;
  std::atomic<bool> must_stop = false;
};

FileValues scan_file(const std::string& path, unsigned threads, ScanProgress& progress);

}  // namespace archreg
