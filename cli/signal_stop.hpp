#pragma once

#include <optional>
#include <thread>

#include "engines/interruption.hpp"

namespace archreg {

// Turns Ctrl-C into a request to stop, so that workers and scratch folders are cleared up. The
// signal ends the process when this goes, so it must outlive whatever owns them.
class SignalStop {
 public:
  // Signals are put off only from `begin` to `end`, so that other waits stay easy to break.
  void begin();
  void end();
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::optional<Interruption> interruption_;
  std::jthread watcher_;
};

}  // namespace archreg
