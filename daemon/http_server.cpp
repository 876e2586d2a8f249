#include "daemon/http_server.hpp"

#include <sys/resource.h>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <utility>

namespace archreg {
namespace {
namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;
using Acceptor = asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type>;
using ErrorCode = boost::system::error_code;

constexpr std::size_t most_header_bytes = 16 << 10;
constexpr std::size_t most_body_bytes = 16 << 20;
constexpr std::size_t most_buffered_bytes = 64 << 20;  // Of all requests' bodies together.
constexpr std::size_t most_connections = 1024;
constexpr auto longest_idle = 60s;
constexpr auto longest_exchange = 10s;  // To send a request, or to take a reply.
constexpr auto longest_drain = 2s;

class Connection;
struct Shared {
  const HttpHandlers& handlers;
  std::list<Connection*> connections;  // The one that has gone longest without a request is first.
  std::size_t buffered_bytes = 0;
  bool is_draining = false;
  std::optional<asio::thread_pool> slow_lane;  // It is started when it is first needed.
};

std::string serialize(const HttpResponse& response, bool keep_alive, bool with_body) {
  std::string bytes;
  bytes.reserve(response.body.size() + 256);
  bytes.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ");
  bytes.append(reason_phrase(response.status)).append("\r\nContent-Type: ");
  bytes.append(response.content_type).append("\r\nContent-Length: ");
  bytes.append(std::to_string(response.body.size()));
  bytes.append("\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n");
  for (const auto& [name, value] : response.headers) {
    bytes.append(name).append(": ").append(value).append("\r\n");
  }
  bytes.append(keep_alive ? "\r\n" : "Connection: close\r\n\r\n");
  return with_body ? std::move(bytes.append(response.body)) : std::move(bytes);
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Transport transport, Shared& shared)
      : socket_(std::move(socket)),
        transport_(transport),
        shared_(shared),
        place_(shared.connections.insert(shared.connections.end(), this)) {}

  ~Connection() {
    shared_.connections.erase(place_);
    shared_.buffered_bytes -= body_bytes_;
  }

  void next_request() {
    parser_.emplace();
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(most_body_bytes);
    shared_.buffered_bytes -= std::exchange(body_bytes_, 0);
    has_continued_ = false;
    is_idle_ = true;
    deadline_ = Clock::now() + longest_idle;
    parse();
  }

  void close() {
    ErrorCode ignored;
    socket_.close(ignored);
    shared_.connections.splice(shared_.connections.end(), shared_.connections, place_);
  }

  bool is_idle() const { return is_idle_; }
  bool is_overdue(Clock::time_point now) const { return now > deadline_; }

 private:
  void read() {
    socket_.async_read_some(buffer_.prepare(parser_->is_header_done() ? 65536 : 2048),
                            [self = shared_from_this()](ErrorCode error, std::size_t size) {
                              if (error) return;
                              self->buffer_.commit(size);
                              self->parse();
                            });
  }

  void parse() {
    ErrorCode error;
    if (buffer_.size() > 0 && std::exchange(is_idle_, false)) {
      deadline_ = Clock::now() + longest_exchange;
    }
    while (buffer_.size() > 0 && !parser_->is_done() && !error) {
      buffer_.consume(parser_->put(buffer_.data(), error));
    }
    const std::size_t body_bytes = parser_->get().body().size() + buffer_.size();
    shared_.buffered_bytes += body_bytes - std::exchange(body_bytes_, body_bytes);

    if (error == http::error::header_limit)
      return refuse(431, "the headers are over the limit of 16 KiB");
    if (error == http::error::body_limit || body_bytes > most_body_bytes + 65536) {
      return refuse(413, "the body is over the limit of 16 MiB");
    }
    if (error && error != http::error::need_more)
      return refuse(400, "not HTTP: " + error.message());
    if (parser_->is_done()) return respond();
    if (body_bytes > 65536 && shared_.buffered_bytes > most_buffered_bytes) {
      return refuse(429, "the bodies being received are over the limit of 64 MiB together");
    }
    if (parser_->is_header_done() && !std::exchange(has_continued_, true) &&
        parser_->get()[http::field::expect] == "100-continue") {
      return write("HTTP/1.1 100 Continue\r\n\r\n", &Connection::read);
    }
    read();
  }

  void respond() {
    const auto& message = parser_->get();
    HttpResponse response = shared_.handlers.on_request(
        {transport_, message.method_string(), message.target(), message[http::field::host],
         message[http::field::origin], message[http::field::authorization], message.body()});
    shared_.connections.splice(shared_.connections.end(), shared_.connections, place_);
    if (!response.slow_part) return send(response);
    if (!shared_.slow_lane) shared_.slow_lane.emplace(1);
    // Only the server's own thread may let go of a connection.
    asio::post(*shared_.slow_lane, [self = shared_from_this(), home = socket_.get_executor(),
                                    work = std::move(response.slow_part)]() mutable {
      auto finish = work();
      asio::post(home, [self = std::move(self), finish] { self->send(finish()); });
    });
  }

  void send(const HttpResponse& response) {
    const auto& message = parser_->get();
    const bool keep_alive = message.keep_alive() && message.version() >= 11 && !shared_.is_draining;
    write(serialize(response, keep_alive, message.method() != http::verb::head),
          keep_alive ? &Connection::next_request : &Connection::close);
  }

  void refuse(unsigned status, const std::string& detail) {
    write(serialize(problem(status, detail), false, true), &Connection::linger);
  }

  // Closing with input unread would reset the connection before the client reads the refusal.
  void linger() {
    ErrorCode ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(65536),
                            [self = shared_from_this()](ErrorCode error, std::size_t) {
                              if (!error) self->linger();
                            });
  }

  void write(std::string bytes, void (Connection::*then)()) {
    outgoing_ = std::move(bytes);
    asio::async_write(socket_, asio::buffer(outgoing_),
                      [self = shared_from_this(), then](ErrorCode error, std::size_t) {
                        std::string().swap(self->outgoing_);
                        if (!error) (*self.*then)();
                      });
  }

  Socket socket_;
  Transport transport_;
  Shared& shared_;
  std::list<Connection*>::iterator place_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string outgoing_;
  std::size_t body_bytes_ = 0;
  Clock::time_point deadline_;
  bool is_idle_ = true;
  bool has_continued_ = false;
};

// Inspections need descriptors too.
std::size_t connection_limit() {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(most_connections, descriptors.rlim_cur * 3 / 4);
}

class Server {
 public:
  Server(std::vector<Listener> listeners, const HttpHandlers& handlers) : shared_{handlers} {
    for (Listener& listener : listeners) {
      const int family = listener.transport == Transport::unix_socket ? AF_UNIX : AF_INET;
      accept(acceptors_.emplace_back(context_.get_executor(), Protocol(family, 0),
                                     listener.socket.release()),
             listener.transport);
      handlers.on_listening(listener);
    }
    wait_for_signal();
    tick();
  }

  void run() {
    context_.run();
    shared_.slow_lane.reset();
  }

 private:
  void accept(Acceptor& acceptor, Transport transport) {
    acceptor.async_accept([this, &acceptor, transport](ErrorCode error, Socket socket) {
      if (shared_.is_draining) return;
      // Making room, rather than refusing, means that idle clients cannot lock a probe out.
      const bool is_full = error || shared_.connections.size() >= connection_limit_;
      if (is_full && !shared_.connections.empty()) shared_.connections.front()->close();
      if (!error) {
        std::make_shared<Connection>(std::move(socket), transport, shared_)->next_request();
        return accept(acceptor, transport);
      }
      const auto pause = std::make_shared<asio::steady_timer>(context_, 20ms);
      pause->async_wait(
          [this, pause, &acceptor, transport](ErrorCode) { accept(acceptor, transport); });
    });
  }

  void wait_for_signal() {
    signals_.async_wait([this](ErrorCode error, int signal) {
      if (error) return;
      if (signal == SIGHUP) {
        shared_.handlers.on_hangup();
        return wait_for_signal();
      }
      shared_.handlers.on_stop();
      shared_.is_draining = true;
      drain_end_ = Clock::now() + longest_drain;
      for (Acceptor& acceptor : acceptors_) acceptor.close();
      timer_.cancel();
    });
  }

  void tick() {
    const auto now = Clock::now();
    const std::vector connections(shared_.connections.begin(), shared_.connections.end());
    for (Connection* connection : connections) {
      const bool is_drained = shared_.is_draining && (connection->is_idle() || now > drain_end_);
      if (is_drained || connection->is_overdue(now)) connection->close();
    }
    if (shared_.is_draining && connections.empty()) return;
    if (!shared_.is_draining) shared_.handlers.on_tick();
    timer_.expires_after(shared_.is_draining ? 5ms : 250ms);
    timer_.async_wait([this](ErrorCode) { tick(); });
  }

  Shared shared_;
  std::size_t connection_limit_ = connection_limit();
  asio::io_context context_{1};
  std::list<Acceptor> acceptors_;
  asio::signal_set signals_{context_, SIGTERM, SIGINT, SIGHUP};
  asio::steady_timer timer_{context_};
  Clock::time_point drain_end_;
};

}  // namespace

std::string_view reason_phrase(unsigned status) {
  return http::obsolete_reason(http::int_to_status(status));
}

void serve_http(std::vector<Listener> listeners, const HttpHandlers& handlers) {
  Server(std::move(listeners), handlers).run();
}

}  // namespace archreg
