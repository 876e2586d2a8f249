#pragma once

#include <string>

#include "support/descriptor.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"

namespace archreg {

// There is no room for scratch files, or no place where they may be written.
struct ScratchError : Error {
  using Error::Error;
};

// A private folder in TMPDIR that goes with this object. One that a killed process left behind is
// removed when the next is made.
class ScratchFolder {
 public:
  explicit ScratchFolder(const Environment& environment);  // Throws ScratchError.
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lock_;
};

// Removes those that killed processes have left.
void remove_abandoned_scratch(const Environment& environment);

bool is_in_scratch_folder(const std::string& path);

}  // namespace archreg
