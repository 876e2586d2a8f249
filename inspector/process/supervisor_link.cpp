#include "inspector/process/supervisor_link.hpp"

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

  std::optional<Observation> run(const Job& job, const ProgressHandler& on_progress,
                                 const std::stop_token& stop) {
    const std::stop_callback hang_up(stop,
                                     [this] { ::shutdown(socket_.native_handle(), SHUT_WR); });
    boost::system::error_code error;
    asio::write(socket_, asio::buffer(frame_message(MessageKind::job, pack_job(job))), error);
    pid_t worker = 0;
    // The supervisor keeps the deadline. This one is only for a supervisor that has stalled.
    while (const auto message = receive(Seconds(job.timeout + 30))) {
      if (message->kind == MessageKind::observation) return unpack_observation(message->body);
      if (message->kind == MessageKind::trouble) throw Error(message->body);
      if (message->kind == MessageKind::started) worker = std::stoi(message->body);
      if (message->kind == MessageKind::progress && on_progress) on_progress(message->body);
    }
    if (stop.stop_requested()) throw Error("the inspection was cancelled");
    is_responsive_ = false;
    if (worker > 0) ::kill(-worker, SIGKILL);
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
  bool is_responsive_ = true;
};

SupervisorLink::SupervisorLink(std::string program) : program_(std::move(program)) {}
SupervisorLink::~SupervisorLink() = default;

std::optional<Observation> SupervisorLink::run(const Job& job, const ProgressHandler& on_progress,
                                               const std::stop_token& stop) {
  try {
    // Held locally while it works, so that every way out but success discards it.
    auto process = process_ ? std::move(process_) : std::make_unique<Process>(program_);
    auto observation = process->run(job, on_progress, stop);
    if (observation) process_ = std::move(process);
    return observation;
  } catch (const boost::system::system_error& error) {
    throw Error("cannot start " + program_ + ": " + error.code().message());
  }
}

}  // namespace archreg
