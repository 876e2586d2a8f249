#include "support/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "support/error.hpp"

namespace archreg {

void Descriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

Pipe make_pipe() {
  constexpr int first_free_number = 4;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot create a pipe");
  Pipe pipe{Descriptor(ends[0]), Descriptor(ends[1])};
  for (Descriptor* end : {&pipe.reader, &pipe.writer}) {
    if (end->get() >= first_free_number) continue;
    const int moved = fcntl(end->get(), F_DUPFD_CLOEXEC, first_free_number);
    if (moved < 0) throw_system_error("cannot create a pipe");
    end->reset(moved);
  }
  return pipe;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0 && errno == EAGAIN) {
      // Some parents leave a shared stdout non-blocking.
      pollfd room{descriptor, POLLOUT};
      poll(&room, 1, -1);
      continue;
    }
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool read_some(int descriptor, std::string& bytes) {
  std::array<char, 16384> buffer;
  errno = 0;
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
  if (count <= 0) return false;
  bytes.append(buffer.data(), count);
  return true;
}

}  // namespace archreg
