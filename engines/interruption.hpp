#pragma once

#include <array>
#include <csignal>

#include "support/error.hpp"

namespace archreg {

struct Interrupted : Error {
  Interrupted() : Error("it was interrupted") {}
};

// While this lives, SIGINT, SIGTERM and SIGHUP are put off, so that the work can unwind and clear
// up. The signal ends the process as this goes, and a second one of its kind does so at once.
class Interruption {
 public:
  Interruption();
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool has_come();
  static void check();  // Throws Interrupted once such a signal has come.

 private:
  static constexpr std::array signals_{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, signals_.size()> before_{};
};

}  // namespace archreg
