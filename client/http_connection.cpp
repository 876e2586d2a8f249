#include "client/http_connection.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "client/cancellation.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {
namespace http = boost::beast::http;

constexpr std::uint64_t largest_reply = 1 << 30;

// Empty, with errno set, on failure.
Descriptor connect_to(const sockaddr* address, socklen_t size, int cancel) {
  Descriptor socket(::socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || connect(socket.get(), address, size) == 0) return socket;
  int code = errno;
  if (code == EINPROGRESS) {
    socklen_t code_size = sizeof code;
    code = ETIMEDOUT;
    if (wait_until_ready(socket.get(), POLLOUT, cancel, HttpConnection::patience)) {
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &code_size);
    }
  }
  if (code != 0) socket.reset();
  errno = code;
  return socket;
}

Descriptor connect_locally(const std::string& path, int cancel) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw Error("its path is over 107 bytes long");
  path.copy(address.sun_path, path.size());
  return connect_to(reinterpret_cast<const sockaddr*>(&address), sizeof address, cancel);
}

Descriptor connect_by_tcp(const Address& address, int cancel) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(address.host.c_str(), address.port.c_str(), &wanted, &found);
  if (code != 0) throw Error(std::string("its name does not resolve: ") + gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Descriptor socket;
  for (const addrinfo* each = found; each != nullptr && !socket; each = each->ai_next) {
    socket = connect_to(each->ai_addr, each->ai_addrlen, cancel);
  }
  return socket;
}

}  // namespace

HttpConnection::HttpConnection(const Address& address, int cancel)
    : socket_(address.socket.empty() ? connect_by_tcp(address, cancel)
                                     : connect_locally(address.socket, cancel)) {
  if (socket_) return;
  const int code = errno;
  const bool is_absent = code == ENOENT || code == ECONNREFUSED;
  throw_system_error(is_absent ? "it is not running" : "it cannot be reached", code);
}

void HttpConnection::wait(short events, int cancel) const {
  if (!wait_until_ready(socket_.get(), events, cancel, patience)) {
    throw Error("it has stalled: no reply in " + std::to_string(patience.count()) + " s");
  }
}

std::optional<HttpReply> HttpConnection::exchange(std::string_view request, int cancel) {
  while (!request.empty()) {
    const ssize_t sent = send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      request.remove_prefix(sent);
    } else if (errno == EAGAIN || errno == EINTR) {
      wait(POLLOUT, cancel);
    } else {
      break;  // A refusal may have been sent before the connection was closed.
    }
  }
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.body_limit(largest_reply);
  std::string received;
  while (!parser.is_done()) {
    wait(POLLIN, cancel);
    if (!read_some(socket_.get(), received)) {
      if (errno == EAGAIN) continue;
      return std::nullopt;
    }
    boost::system::error_code error;
    received.erase(0, parser.put(boost::asio::buffer(received), error));
    if (error && error != http::error::need_more) throw Error("it does not speak HTTP");
  }
  if (!parser.keep_alive()) socket_.reset();
  return HttpReply{static_cast<int>(parser.get().result_int()), std::move(parser.get().body())};
}

}  // namespace archreg
