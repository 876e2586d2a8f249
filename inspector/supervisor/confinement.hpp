#pragma once

#include <optional>
#include <string>

#include "diagnosis/protocol/observation.hpp"
#include "inspector/supervisor/call_filter.hpp"
#include "inspector/supervisor/own_shared_memory.hpp"

namespace archreg {

// Landlock rules and a seccomp filter, under which a process can write only below its job's folder
// and to devices, reach no socket, signal no outside process, and open no one else's shared memory.
class Confinement {
 public:
  explicit Confinement(const Job& job);

  // What this host leaves open, and why. It is empty if all of that can be enforced.
  std::string shortfall() const { return join(shortfalls_, "; "); }

  // Binds the calling process and its descendants. It is safe between fork and exec, and gives
  // false if rules that this kernel supports could not be put in force.
  bool enforce() const;

  // Null if the worker has none. Otherwise the worker waits whenever this is not served.
  OwnSharedMemory* shared_memory() { return shared_memory_ ? &*shared_memory_ : nullptr; }

 private:
  void choose_filter(const Job& job, long landlock_version);
  void make_rules(const Job& job, long landlock_version);

  Descriptor rules_;
  std::optional<CallFilter> filter_;
  std::optional<OwnSharedMemory> shared_memory_;
  Strings shortfalls_;
};

}  // namespace archreg
