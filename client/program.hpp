#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// The archreg program of the installation that this library belongs to, or else the one on PATH.
class Program {
 public:
  explicit Program(const Environment& environment);

  // Runs it with --json among `arguments`, and returns what it prints. `cancel` is a descriptor
  // that ends the call by becoming readable, or -1. Throws Error.
  std::string run(const Strings& arguments, int cancel, std::string_view input = {}) const;

 private:
  Strings environment_;
  std::string path_;
};

}  // namespace archreg
