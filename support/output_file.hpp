#pragma once

#include <fcntl.h>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace archreg {

// A file that a user asked for. It is opened before the work, so that a wrong path is known at once
// and no older content outlives a failure. It may be a pipe or a device.
class OutputFile {
 public:
  // `noun` says in messages what it holds. Throws UsageError.
  OutputFile(const std::string& path, const std::string& noun)
      : action_("cannot write the " + noun + " " + path),
        file_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    if (!file_) throw UsageError(failure());
  }

  bool write(std::string_view text) const { return write_all(file_.get(), text); }
  std::string failure() const { return action_ + ": " + error_text(errno); }  // Just after one.

 private:
  std::string action_;
  Descriptor file_;
};

}  // namespace archreg
