#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/environment.hpp"

namespace archreg {

// Something in the environment that an experiment can take away.
struct Suspect {
  enum class Kind { preload, library_path, python_path, variable };

  Kind kind;
  std::string variable;
  std::string entry;                       // One entry of a list, or the variable's whole value.
  std::optional<std::string> replacement;  // For a variable: a value to try, if not unsetting it.

  bool operator==(const Suspect&) const = default;
};
using Suspects = std::vector<Suspect>;

Environment without(Environment environment, const Suspects& suspects);

// "without /opt/libtracer.so", "with MKL_THREADING_LAYER=GNU"
std::string describe_removal(const Suspects& suspects);

// The suspects of each kind, in the order in which to try them. `output` is what the failed worker
// wrote: a variable is suspected only if it is named there or is a known offender.
std::vector<Suspects> suspects_in(const Environment& environment, std::string_view output,
                                  bool reads_python_path = false);

bool is_debuggers_folder(const std::string& path);

// The variables and path entries through which a debugger reaches into child processes.
Strings debugger_hooks(const Environment& environment);

}  // namespace archreg
