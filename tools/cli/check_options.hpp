#pragma once

#include "registry/rehearsal/plan.hpp"

namespace archreg {

// The options of `check`. They are no settings: only the command line can give them.
struct CheckOptions {
  bool rehearses = true;
  bool is_strict = false;
  bool is_verbose = false;
  std::string skeleton_file;
  RehearsalTerms terms;
  Strings launch;  // A whole command line that starts an engine.
};

}  // namespace archreg
