#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace archreg {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

// Both ends close on exec, and neither has a number that a child's standard streams or its
// protocol descriptor would overwrite.
struct Pipe {
  Descriptor reader;
  Descriptor writer;
};
Pipe make_pipe();

// False, with errno set, if not everything was written.
bool write_all(int descriptor, std::string_view bytes);

// Appends what one read gives. False at the end of the stream or on an error.
bool read_some(int descriptor, std::string& bytes);

}  // namespace archreg
