#pragma once

#include "tests/harness/sandbox.hpp"

namespace harness {

struct Reply {
  int status = 0;
  std::string headers;
  std::string body;

  Document json() const { return Document::parse(body); }
};

// `archreg serve` on the sandbox's plugins, on a Unix socket and on a free loopback port.
class Daemon {
 public:
  explicit Daemon(Sandbox& sandbox, const Words& options = {});
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  Child& process() const { return *process_; }
  const std::string& socket() const { return socket_; }
  std::string server() const { return "unix:" + socket_; }
  std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }

  // `headers` are whole lines, each with its CRLF.
  Reply get(const std::string& target) const { return request("GET", target); }
  Reply request(const std::string& method, const std::string& target,
                const std::string& body = "") const;
  Reply over_tcp(const std::string& method, const std::string& target,
                 const std::string& headers = "Host: localhost\r\n") const;
  Reply send(const std::string& bytes) const;
  int connect_to_socket() const;

  Document answer(const std::string& name = example) const;  // Once it is no longer 503.
  bool becomes(const std::string& status, const std::string& name = example) const;
  bool becomes_ready() const;
  Finished stop();

 private:
  std::string socket_;
  int port_ = 0;
  std::unique_ptr<Child> process_;
};

}  // namespace harness
