#include "support/installation.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {

Installation Installation::of_this_program() {
  const std::string program = link_target("/proc/self/exe");
  if (program.empty()) throw Error("cannot read /proc/self/exe: archreg needs /proc mounted");
  return {parent_folder(parent_folder(parent_folder(program)))};
}

}  // namespace archreg
