#pragma once

#include <string>

#include "support/descriptor.hpp"

namespace archreg {

// Landlock rules under which a process can write only below one folder and to devices, and can
// make no TCP connection.
class Confinement {
 public:
  explicit Confinement(const std::string& writable_folder);

  // This is empty if all of that can be enforced.
  const std::string& shortfall() const { return shortfall_; }

  // Binds the calling process and its descendants. It is safe between fork and exec, and gives
  // false if rules that this kernel supports could not be put in force.
  bool enforce() const;

 private:
  Descriptor rules_;
  std::string shortfall_;
};

}  // namespace archreg
