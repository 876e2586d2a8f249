#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "support/address.hpp"
#include "support/descriptor.hpp"

namespace archreg {

struct HttpReply {
  int status = 0;
  std::string body;
};

// One kept-alive connection to the daemon. It starts no thread and raises no SIGPIPE.
class HttpConnection {
 public:
  // A daemon answers from memory, even while it inspects, so this much silence is a stall.
  static constexpr std::chrono::seconds patience{5};

  // `cancel` is a descriptor that ends a wait by becoming readable, or -1. Both throw Error.
  HttpConnection(const Address& address, int cancel);
  std::optional<HttpReply> exchange(std::string_view request, int cancel);  // Nothing if closed.

  bool is_open() const { return static_cast<bool>(socket_); }

 private:
  void wait(short events, int cancel) const;

  Descriptor socket_;
};

}  // namespace archreg
