#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "support/environment.hpp"

namespace archreg {

// Shows on stderr what is going on, once that has taken a while: one line that is rewritten on a
// terminal, and a line every few seconds elsewhere.
class ProgressLine {
 public:
  explicit ProgressLine(const Environment& environment);

  void show(std::string text);

 private:
  void draw(const std::stop_token& stop);

  bool is_interactive_;
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::string text_;
  bool has_begun_ = false;
  std::jthread painter_;
};

}  // namespace archreg
