#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <functional>

#include "client/http_connection.hpp"

namespace archreg {

// A GET, or a POST if it has a body.
struct DaemonRequest {
  std::string target;
  std::optional<std::string> body;
};

// Asks a daemon, over connections that it keeps open and replaces when they break. Thread-safe,
// and holds no lock, which a fork could leave taken.
class DaemonClient {
 public:
  // `token_file` may be empty. Throws UsageError.
  DaemonClient(std::string server, const std::string& token_file);
  ~DaemonClient();

  // One request. `cancel` is a descriptor that ends the call by becoming readable. Throws Error.
  HttpReply send(const DaemonRequest& request, int cancel = -1);

  // The JSON of an answer, waited for as long as the daemon reports that it is working on it.
  // Throws UsageError if the daemon refuses the question, and Error for other trouble.
  using ProgressHandler = std::function<void(const std::string&)>;
  std::string answer(const DaemonRequest& request, int cancel = -1,
                     const ProgressHandler& on_progress = {});

 private:
  struct Idle {
    HttpConnection connection;
    pid_t owner = 0;
  };

  std::optional<HttpConnection> take_idle();
  void keep_idle(HttpConnection connection);
  HttpReply exchange(const std::string& request, int cancel);

  std::string server_;
  Address address_;
  std::string headers_;
  std::array<std::atomic<Idle*>, 64> idle_{};  // Each owns what it points to.
};

DaemonRequest query_request(const std::string& architecture, const Strings& required_capabilities,
                            const std::string& plugin);
DaemonRequest list_request(const std::string& plugin);
// `format` is empty to have the daemon tell it from the config.
DaemonRequest check_request(std::string config, const std::string& format,
                            const Strings& required_capabilities, const std::string& plugin);

// A daemon's messages name the folder of a model that was sent to it so.
inline std::string label_of_sent_model(const std::string& name) { return "sent://" + name; }

// The token in a file, less the white space around it. Throws UsageError.
std::string read_token(const std::string& path);

}  // namespace archreg
