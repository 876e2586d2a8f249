#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace archreg {

// archreg's own trouble. A plugin's failure is a value, never an exception.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Wrong usage or settings: something that the user can put right.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline std::string error_text(int code) { return std::generic_category().message(code); }

[[noreturn]] inline void throw_system_error(const std::string& action, int code = errno) {
  throw Error(action + ": " + error_text(code));
}

}  // namespace archreg
