#include "inspector/process/supervisor_link.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>
#include <csignal>
#include <utility>

#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace archreg {
namespace asio = boost::asio;
namespace process = boost::process::v2;
using Seconds = std::chrono::duration<double>;

namespace {

// This tells Boost.Process to start a child in a session of its own, where the terminal's signals
// do not reach it, with default signal handling and no variables.
struct InOwnSession {
  using Launcher = process::posix::default_launcher;
  using Path = process::filesystem::path;

  // Boost 1.81's own process_environment does not link in the header-only form.
  static process::error_code on_setup(Launcher& launcher, const Path&, const char* const*) {
    static constexpr std::array<const char*, 1> no_variables{};
    launcher.env = no_variables.data();
    return {};
  }

  static process::error_code on_exec_setup(Launcher&, const Path&, const char* const*) {
    setsid();
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    return {};
  }

  // After a failed exec, Boost 1.81 would run this program's exit handlers and leave a zombie.
  static void on_exec_error(Launcher&, const Path&, const char* const*,
                            const process::error_code&) {
    _exit(127);
  }
  static void on_error(Launcher& launcher, const Path&, const char* const*,
                       const process::error_code&) {
    if (launcher.pid > 0) waitpid(launcher.pid, nullptr, 0);
  }
};

}  // namespace

class SupervisorLink::Process {
 public:
  explicit Process(const std::string& program) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw_system_error("cannot create a socket");
    }
    const Descriptor far_end(ends[1]);
    socket_.assign(asio::local::stream_protocol(), ends[0]);
    process_.emplace(context_.get_executor(), program, Strings{},
                     process::process_stdio{far_end.get(), nullptr, nullptr}, InOwnSession{});
  }

  ~Process() {
    boost::system::error_code ignored;
    socket_.close(ignored);
    // A healthy supervisor clears up and leaves. Any other is killed by `process_`.
    if (is_responsive_) process_->wait(ignored);
  }

  void start(const Job& job) {
    timeout_ = job.timeout;
    worker_ = 0;
    send(MessageKind::job, pack_job(job));
  }

  // A supervisor that has gone shows when its answer is awaited.
  void send(MessageKind kind, const std::string& body) {
    boost::system::error_code ignored;
    asio::write(socket_, asio::buffer(frame_message(kind, body)), ignored);
  }

  bool has_news() {
    pollfd watched{socket_.native_handle(), POLLIN};
    return !received_.empty() || poll(&watched, 1, 0) > 0;
  }

  std::optional<Observation> observe(const ProgressHandler& on_progress,
                                     const std::stop_token& stop) {
    const std::stop_callback hang_up(stop,
                                     [this] { ::shutdown(socket_.native_handle(), SHUT_WR); });
    // The supervisor keeps the deadline. This one is only for a supervisor that has stalled.
    while (const auto message = receive(Seconds(timeout_ + 30))) {
      if (message->kind == MessageKind::observation) return unpack_observation(message->body);
      if (message->kind == MessageKind::trouble) throw Error(message->body);
      if (message->kind == MessageKind::started) worker_ = std::stoi(message->body);
      if (message->kind == MessageKind::progress && on_progress) on_progress(message->body);
    }
    if (stop.stop_requested()) throw Error("the inspection was cancelled");
    is_responsive_ = false;
    if (worker_ > 0) ::kill(-worker_, SIGKILL);
    return std::nullopt;
  }

 private:
  std::optional<Message> receive(Seconds patience) {
    while (true) {
      if (auto message = take_message(received_)) return message;
      std::size_t count = 0;
      socket_.async_read_some(asio::buffer(buffer_),
                              [&](boost::system::error_code, std::size_t size) { count = size; });
      context_.restart();
      if (context_.run_for(std::chrono::ceil<std::chrono::milliseconds>(patience)) == 0) {
        socket_.cancel();
        context_.run();
      }
      if (count == 0) return std::nullopt;
      received_.append(buffer_.data(), count);
    }
  }

  asio::io_context context_{1};
  asio::local::stream_protocol::socket socket_{context_};
  std::optional<process::process> process_;
  std::array<char, 65536> buffer_{};
  std::string received_;
  double timeout_ = 0;
  pid_t worker_ = 0;
  bool is_responsive_ = true;
};

SupervisorLink::SupervisorLink(std::string program) : program_(std::move(program)) {}
SupervisorLink::~SupervisorLink() = default;

std::optional<Observation> SupervisorLink::run(const Job& job, const ProgressHandler& on_progress,
                                               const std::stop_token& stop) {
  start(job);
  return observe(on_progress, stop);
}

void SupervisorLink::start(const Job& job) {
  try {
    if (!process_) process_ = std::make_unique<Process>(program_);
  } catch (const boost::system::system_error& error) {
    throw Error("cannot start " + program_ + ": " + error.code().message());
  }
  process_->start(job);
}

void SupervisorLink::resume(const std::string& input) {
  if (process_) process_->send(MessageKind::input, input);
}

std::optional<Observation> SupervisorLink::observe(const ProgressHandler& on_progress,
                                                   const std::stop_token& stop) {
  // Held locally while it works, so that every way out but success discards it.
  auto process = std::move(process_);
  auto observation = process ? process->observe(on_progress, stop) : std::nullopt;
  if (observation) process_ = std::move(process);
  return observation;
}

bool SupervisorLink::has_news() const { return !process_ || process_->has_news(); }

}  // namespace archreg
