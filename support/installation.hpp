#pragma once

#include <string>

namespace archreg {

// Where the parts of one archreg installation are.
struct Installation {
  std::string prefix;

  // The one that the running program, in libexec/archreg, belongs to.
  static Installation of_this_program();

  std::string program(const std::string& name) const {
    return prefix + "/libexec/archreg/archreg-" + name;
  }
  std::string private_file(const std::string& name) const {
    return prefix + "/lib/archreg/" + name;
  }
};

}  // namespace archreg
