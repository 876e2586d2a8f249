#pragma once

#include <linux/seccomp.h>

#include <optional>
#include <string>

#include "support/descriptor.hpp"

namespace archreg {

// Gives a worker shared-memory objects of its own, without a mount namespace, which a pod cannot
// make. The calls that a CallFilter reports are carried out in its scratch folder if they name a
// file in /dev/shm. Python's locks need such files, and some OpenMP runtimes abort without one.
//
// It guards nothing: Landlock keeps the worker from the real ones, whatever is answered here.
class OwnSharedMemory {
 public:
  explicit OwnSharedMemory(const std::string& scratch);

  // For the worker, between fork and exec, with what CallFilter::install gave it.
  bool hand_over(int listener) const;

  // Call `serve` whenever poll has events for this descriptor, which changes.
  int descriptor() const { return listener_ ? listener_.get() : receiver_.get(); }
  void serve(int events);

 private:
  void take_listener();

  // Empty unless that argument is the path of a file directly in /dev/shm.
  std::string object_named_by(const seccomp_notif& call, std::size_t index) const;

  // Nothing leaves the call to the kernel. Otherwise it is the call's result, or minus its errno.
  std::optional<int> carry_out(const seccomp_notif& call);
  std::optional<int> open_object(const seccomp_notif& call, std::size_t path_index);

  Descriptor folder_;
  std::string prefix_;  // Workers that share the folder do not share names.
  Descriptor sender_;
  Descriptor receiver_;
  Descriptor listener_;
};

}  // namespace archreg
