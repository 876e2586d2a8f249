#pragma once

#include "support/strings.hpp"

namespace archreg {

// The folders from which a deployment file may have other files read. What is read can end up in a
// report, and the caller's keys lie elsewhere.
class Checkout {
 public:
  void add(const std::string& path);           // A file, or a folder with all that is in it.
  void add_around(const std::string& folder);  // The Git checkout that it is in, or else itself.

  bool holds(const std::string& path, const std::string& home) const;

 private:
  Strings roots_;
};

}  // namespace archreg
