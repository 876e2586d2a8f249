#pragma once

#include <linux/filter.h>

#include <vector>

namespace archreg {

// A seccomp filter under which no socket can reach or be reached by another, but for a pair.
// A port can still be bound, since that is how engines look for a free one.
class CallFilter {
 public:
  // If it `reports_files`, each call that may make, change or remove a shared-memory object waits
  // for an answer from whoever holds the descriptor that `install` gives.
  explicit CallFilter(bool reports_files);

  // Binds the calling thread and its descendants, and is safe between fork and exec. Gives that
  // descriptor, or else 0; and -1 on failure.
  int install() const;

  // Tries it on a child. A filter of the container's, or Yama, may stand in the way.
  bool works_here() const;

 private:
  bool reports_files_;
  std::vector<sock_filter> program_;
};

}  // namespace archreg
