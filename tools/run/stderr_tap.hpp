#pragma once

#include <sys/types.h>

#include <string>

#include "support/descriptor.hpp"

namespace archreg {

// Keeps the end of what a command writes to stderr, without changing what kind of file that is:
// a regular file is read back afterwards, a pipe or socket is relayed through a pipe, and a
// terminal is left alone.
class StderrTap {
 public:
  StderrTap();
  StderrTap(const StderrTap&) = delete;
  StderrTap& operator=(const StderrTap&) = delete;
  ~StderrTap();

  void connect_child() const;  // Between fork and exec.

  // Waits until all that was written so far has been passed on.
  std::string finish();

 private:
  struct Tail;
  void start_relay();

  Tail* tail_ = nullptr;  // Shared with the relay.
  pid_t relay_ = 0;
  Descriptor relay_input_;
  bool relays_stdout_ = false;
  off_t file_start_ = -1;
};

}  // namespace archreg
