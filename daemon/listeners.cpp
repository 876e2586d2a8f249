#include "daemon/listeners.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "support/address.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

Descriptor open_socket(int family) {
  Descriptor made(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made) throw_system_error("cannot create a socket");
  return made;
}

// Keeps two daemons that start together from each removing the other's socket.
Descriptor lock_folder(const std::string& folder) {
  Descriptor lock = open_for_reading(folder);
  for (int tries = 0; tries < 100 && lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return lock;
}

// A killed daemon's socket lives on for a moment in a child that it had just forked. The maker's
// id is 0 if it is in another PID namespace.
bool has_lost_its_maker(const Descriptor& connection) {
  ucred maker{};
  socklen_t size = sizeof maker;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &maker, &size) == 0 &&
         maker.pid > 0 && kill(maker.pid, 0) != 0 && errno == ESRCH;
}

void remove_if_stale(const std::string& path, const sockaddr_un& address) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) throw UsageError(path + " exists and is not a socket");
  for (int tries = 0;; ++tries) {
    const Descriptor probe = open_socket(AF_UNIX);
    const bool is_connected =
        connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    if (!is_connected && errno == ECONNREFUSED) break;
    if (!is_connected || !has_lost_its_maker(probe) || tries == 50) {
      throw Error("another daemon is already listening on " + path);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  unlink(path.c_str());
}

}  // namespace

SocketFile::SocketFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  if (lstat(path_.c_str(), &status) == 0) inode_ = status.st_ino;
}

SocketFile::~SocketFile() {
  struct stat status{};
  if (lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) unlink(path_.c_str());
}

Listener listen_on_socket(const std::string& path, unsigned mode) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw UsageError(fmt::format("the socket's path {} is over the limit of {} bytes", path,
                                 sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  std::error_code shown_by_bind;
  std::filesystem::create_directories(parent_folder(path), shown_by_bind);
  const Descriptor lock = lock_folder(parent_folder(path));
  remove_if_stale(path, address);

  Descriptor socket = open_socket(AF_UNIX);
  // Nobody can connect before listen, so the mode is in place in time.
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path.c_str(), mode) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
    throw_system_error("cannot listen on " + path);
  }
  return {std::move(socket), Transport::unix_socket, "unix:" + path};
}

Listener listen_on_tcp(const std::string& host_and_port) {
  const Address wanted = parse_host_and_port(host_and_port).value();
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int code = getaddrinfo(wanted.host.c_str(), wanted.port.c_str(), &hints, &found);
  if (code != 0) {
    throw UsageError(fmt::format("cannot listen on {}: {}", host_and_port, gai_strerror(code)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // For "localhost", IPv4 is what most clients try.
  const addrinfo* chosen = found;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (each->ai_family == AF_INET && chosen->ai_family != AF_INET) chosen = each;
  }
  Descriptor socket = open_socket(chosen->ai_family);
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  if (bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    throw_system_error("cannot listen on " + host_and_port);
  }
  std::array<char, NI_MAXHOST> digits{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<sockaddr*>(&bound), size, digits.data(), digits.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string host = digits.data();
  const bool is_loopback = host.starts_with("127.") || host == "::1";
  return {std::move(socket), is_loopback ? Transport::loopback : Transport::network,
          fmt::format("http://{}:{}", contains(host, ":") ? "[" + host + "]" : host, port.data())};
}

}  // namespace archreg
