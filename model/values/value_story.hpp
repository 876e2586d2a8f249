#pragma once

#include "diagnosis/diagnosis.hpp"
#include "model/values/file_scan.hpp"

namespace archreg {

// What the values in a launch's files show.
struct ValueReport {
  Strings files;  // Those that were read in full.
  std::uint64_t bytes = 0;
  std::uint64_t tensors = 0;
  std::vector<Diagnosis> faults;   // One for zeros, and then one for NaNs and infinities.
  std::optional<Diagnosis> limit;  // This says what was not read.
};

ValueReport value_report(const std::vector<const FileValues*>& files);

// For a model whose values are not at hand. `reason` follows a colon.
Diagnosis values_not_read(const std::string& reason, const std::string& remedy);

}  // namespace archreg
