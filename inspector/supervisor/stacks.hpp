#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "diagnosis/protocol/observation.hpp"

struct Dwfl;

namespace archreg {

struct Unwound {
  Stack frames;
  // If the thread is inside a signal handler: the frame that the signal interrupted.
  std::optional<std::size_t> interrupted_frame;
  std::uint64_t interrupted_address = 0;
};

// Unwinds threads that the caller has stopped with ptrace. It uses unwind tables and the objects'
// own symbols only, so it works on stripped code and never waits for debug information.
class Unwinder {
 public:
  explicit Unwinder(pid_t any_thread);
  Unwound unwind(pid_t thread) const;

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
};

std::uint64_t next_instruction(pid_t stopped_thread);

// Whether a fault at `address` lies right by the stopped thread's stack pointer.
bool is_stack_overflow(pid_t thread, std::uint64_t address);

}  // namespace archreg
