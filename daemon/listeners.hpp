#pragma once

#include <sys/types.h>

#include <string>

#include "daemon/http.hpp"
#include "support/descriptor.hpp"

namespace archreg {

struct Listener {
  Descriptor socket;
  Transport transport;
  std::string address;  // As --server takes it.
};

// Removes the socket's file at the end, unless it has become another daemon's.
class SocketFile {
 public:
  explicit SocketFile(std::string path);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile();

 private:
  std::string path_;
  ino_t inode_ = 0;
};

// Replaces a socket that nobody listens on, and never one that is live. Both throw Error.
Listener listen_on_socket(const std::string& path, unsigned mode);
Listener listen_on_tcp(const std::string& host_and_port);

}  // namespace archreg
