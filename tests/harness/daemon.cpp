#include "tests/harness/daemon.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace harness {
namespace {

template <typename Address>
int connect_to(int family, const Address& address) {
  const int connection = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category(), "connect");
  }
  return connection;
}

Reply exchange(int connection, const std::string& bytes) {
  ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  std::string received;
  std::array<char, 65536> buffer{};
  for (ssize_t size = 0; (size = ::read(connection, buffer.data(), buffer.size())) > 0;) {
    received.append(buffer.data(), size);
  }
  close(connection);
  const std::size_t gap = received.find("\r\n\r\n");
  if (gap == std::string::npos) return {};
  return {std::stoi(received.substr(9)), received.substr(0, gap + 2), received.substr(gap + 4)};
}

std::string request_text(const std::string& method, const std::string& target,
                         const std::string& headers, const std::string& body) {
  return method + " " + target + " HTTP/1.1\r\nConnection: close\r\n" + headers +
         "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

}  // namespace

Daemon::Daemon(Sandbox& sandbox, const Words& options) : socket_(sandbox.path("daemon.sock")) {
  Words command = sandbox.launcher + Words{"serve", "--socket", socket_, "--listen", "127.0.0.1:0"};
  if (std::ranges::count(options, "--config") == 0) {
    command = command + Words{"--plugin-dir", sandbox.path("plugins")};
  }
  process_ = sandbox.start(command + options);
  if (!eventually([&] { return process_->err().find(server()) != std::string::npos; })) {
    throw std::runtime_error("the daemon did not start: " + process_->err());
  }
  const std::string log = process_->err();
  port_ = std::stoi(log.substr(log.find(':', log.find("http://") + 7) + 1));
}

Daemon::~Daemon() {
  if (process_->pid() == 0) return;
  process_->signal(SIGCONT);
  EXPECT_NO_THROW({
    const Finished finished = stop();
    EXPECT_EQ(finished.code, 0) << finished;
  });
}

Finished Daemon::stop() {
  process_->signal(SIGTERM);
  return process_->wait();
}

int Daemon::connect_to_socket() const {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_.copy(address.sun_path, socket_.size());
  return connect_to(AF_UNIX, address);
}

Reply Daemon::send(const std::string& bytes) const { return exchange(connect_to_socket(), bytes); }

Reply Daemon::request(const std::string& method, const std::string& target,
                      const std::string& body) const {
  return send(request_text(method, target, "Host: localhost\r\n", body));
}

Reply Daemon::over_tcp(const std::string& method, const std::string& target,
                       const std::string& headers) const {
  const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
  return exchange(connect_to(AF_INET, address), request_text(method, target, headers, ""));
}

Document Daemon::answer(const std::string& name) const {
  Reply reply;
  eventually([&] { return (reply = get("/v1/architectures/" + name)).status != 503; }, 400);
  return reply.json();
}

bool Daemon::becomes(const std::string& status, const std::string& name) const {
  return eventually([&] { return answer(name)["status"] == status; });
}

bool Daemon::becomes_ready() const {
  return eventually([&] { return get("/readyz").status == 200; });
}

}  // namespace harness
