#include "inspector/supervisor/supervise.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <set>

#include "inspector/supervisor/confinement.hpp"
#include "inspector/supervisor/output_excerpt.hpp"
#include "inspector/supervisor/proc.hpp"
#include "inspector/supervisor/tracer.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr auto memory_check_period = 20ms;

std::optional<Confinement> confinement_for(const Job& job) {
  if (job.writable_folder.empty()) return std::nullopt;
  return Confinement(job);
}

class Supervision {
 public:
  Supervision(const Job& job, int client, int signals)
      : job_(job),
        client_(client),
        signals_(signals),
        confinement_(confinement_for(job)),
        tracer_(launch()) {
    for (Pipe& pipe : pipes_) {
      pipe.writer.reset();
      fcntl(pipe.reader.get(), F_SETFL, O_NONBLOCK);
    }
    input_.reader.reset();
    fcntl(input_.writer.get(), F_SETFL, O_NONBLOCK);
    write_all(client_, frame_message(MessageKind::started, std::to_string(tracer_.root())));
  }

  ~Supervision() { tracer_.kill_all(); }

  // The worker's end decides, not the pipes': a grandchild may hold those open for ever.
  std::optional<Observation> run() {
    while (!tracer_.root_ending() && !is_beyond_killing()) {
      if (!wait_for_events()) return std::nullopt;
      tracer_.poll();
      if (tracer_.root_ending()) break;
      if (std::exchange(has_asked_to_wait_, false)) begin_waiting();
      if (!is_waiting_) enforce_limits();
    }
    note_wait();
    result_.worker = tracer_.root_ending().value_or(Ending{.limit = Limit::deadline});
    tracer_.kill_all();
    for (const Stream stream : {output, error, records}) drain(stream);
    return take_observation();
  }

 private:
  enum Stream { output, error, records };

  Observation take_observation() {
    result_.descendants = tracer_.failed_descendants();
    std::ranges::move(tracer_.unreaped_over_limit(), std::back_inserter(result_.descendants));
    // The kernel counts a child's peak as its parent's too.
    const bool is_a_forks =
        std::ranges::count(result_.descendants, Limit::memory, &Ending::limit) > 0;
    if (result_.worker.limit == Limit::none && result_.worker.peak_memory > job_.memory_limit &&
        !is_a_forks) {
      result_.worker.limit = Limit::memory;
    }
    result_.standard_output = excerpts_[output].text(job_.environment);
    result_.standard_error = excerpts_[error].text(job_.environment);
    result_.why_untraced = tracer_.why_untraced();
    if (confinement_) result_.why_unconfined = confinement_->shortfall();
    result_.exec_error = tracer_.exec_error();
    next_record_ = 0;
    return std::exchange(result_, {});
  }

  void begin_waiting() {
    note_wait();
    is_waiting_ = result_.is_waiting = true;
    result_.worker = {.pid = tracer_.root(),
                      .exit_code = 0,
                      .peak_memory = proc::peak_resident_bytes(tracer_.root())};
    write_all(client_,
              frame_message(MessageKind::observation, pack_observation(take_observation())));
    tracer_.forget_failed_descendants();
    // What the engine started as it loaded is part of it. What its forks left behind is not.
    const std::vector<pid_t> processes = proc::descendants(getpid());
    if (engine_processes_.empty()) engine_processes_ = {processes.begin(), processes.end()};
    for (const pid_t process : processes) {
      if (!engine_processes_.contains(process)) kill(process, SIGKILL);
    }
  }

  // False if the client has gone.
  bool take_input() {
    if (!job_.may_wait || !read_some(client_, from_client_)) return false;
    if (const auto message = take_message(from_client_)) {
      unsent_input_ = message->body;
      is_waiting_ = false;
      wait_start_ = Clock::now();
    }
    return true;
  }

  void pass_input_on() {
    const ssize_t sent = write(input_.writer.get(), unsent_input_.data(), unsent_input_.size());
    if (sent >= 0 || errno != EAGAIN) unsent_input_.erase(0, static_cast<std::size_t>(sent));
  }

  Tracer::Launch launch() {
    return {.program = job_.command.at(0),
            .command = job_.command,
            .environment = job_.environment,
            .prepare_child = [this] { prepare_worker(); },
            .use_ptrace = job_.use_ptrace,
            .wants_exit_stack =
                [this](pid_t process, int code) {
                  if (process != tracer_.root()) return false;
                  drain(records);
                  return code != 0 || !has_result_;
                }};
  }

  void prepare_worker() const {
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // Experiments crash a worker many times over, and each core could be gigabytes.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(job_.may_wait ? input_.reader.get() : open("/dev/null", O_RDONLY | O_CLOEXEC),
         STDIN_FILENO);
    int number = STDOUT_FILENO;
    for (const Pipe& pipe : pipes_) dup2(pipe.writer.get(), number++);
    if (confinement_ && !confinement_->enforce()) {
      write_all(STDERR_FILENO, "archreg-supervisor: the worker could not be confined\n");
      _exit(125);
    }
  }

  // False if it is time to give up.
  bool wait_for_events() {
    OwnSharedMemory* const shared = confinement_ ? confinement_->shared_memory() : nullptr;
    std::array<pollfd, 7> watched{{{pipes_[output].reader.get(), POLLIN},
                                   {pipes_[error].reader.get(), POLLIN},
                                   {pipes_[records].reader.get(), POLLIN},
                                   {signals_, POLLIN},
                                   {client_, POLLIN},
                                   {unsent_input_.empty() ? -1 : input_.writer.get(), POLLOUT},
                                   {shared != nullptr ? shared->descriptor() : -1, POLLIN}}};
    poll(watched.data(), watched.size(),
         is_waiting_ ? -1 : static_cast<int>(memory_check_period.count()));
    if (watched[5].revents != 0) pass_input_on();
    if (shared != nullptr && watched[6].revents != 0) shared->serve(watched[6].revents);
    for (const Stream stream : {output, error, records}) {
      if (watched[stream].revents != 0) read_from(stream);
    }
    signalfd_siginfo signal{};
    while (watched[3].revents != 0 && read(signals_, &signal, sizeof signal) > 0) {
      if (signal.ssi_signo == SIGTERM) return false;
    }
    return watched[4].revents == 0 || take_input();
  }

  bool read_from(Stream stream) {
    std::string bytes;
    if (!read_some(pipes_[stream].reader.get(), bytes)) {
      if (errno != EAGAIN) pipes_[stream].reader.reset();
      return false;
    }
    if (stream == records) {
      take_records(bytes);
    } else {
      excerpts_[stream].append(bytes);
    }
    return true;
  }

  // A pipe holds at most 1 MiB; more means that someone is still writing.
  void drain(Stream stream) {
    for (int reads = 0; reads < 128 && read_from(stream); ++reads) {
    }
  }

  void take_records(const std::string& bytes) {
    std::string& all = result_.records;
    if (all.size() + bytes.size() > most_record_bytes) result_.too_many_records = true;
    if (result_.too_many_records) {
      if (!tracer_.root_ending()) kill(tracer_.root(), SIGKILL);
      return;
    }
    std::size_t end = all.size();
    all += bytes;
    while ((end = all.find('\n', end)) != std::string::npos) {
      on_record(std::string_view(all).substr(next_record_, end - next_record_));
      next_record_ = ++end;
    }
  }

  void on_record(std::string_view record) {
    if (record == "phase\texit") has_result_ = true;
    if (record == "waiting") has_asked_to_wait_ = job_.may_wait;
    if (record.starts_with("overdue\t")) end_overdue_fork(record.substr(record.find('\t') + 1));
    if (record.starts_with("progress\t")) {
      note_wait();
    } else if (!record.starts_with("phase\t")) {
      return;
    }
    write_all(client_, frame_message(MessageKind::progress, record.substr(record.find('\t') + 1)));
  }

  void end_overdue_fork(std::string_view digits) {
    for (const pid_t process : proc::descendants(tracer_.root())) {
      if (std::to_string(process) == digits) tracer_.enforce(process, Limit::deadline);
    }
  }

  void note_wait() {
    const auto now = Clock::now();
    const Seconds waited = now - std::exchange(wait_start_, now);
    result_.longest_wait = std::max(result_.longest_wait, waited.count());
  }

  void enforce_limits() {
    const auto now = Clock::now();
    if (now - wait_start_ > Seconds(job_.timeout)) tracer_.enforce(tracer_.root(), Limit::deadline);
    if (now < next_memory_check_) return;
    next_memory_check_ = now + memory_check_period;
    // Resident memory, not an address-space limit: CUDA reserves terabytes that it never touches.
    for (const pid_t process : proc::descendants(getpid())) {
      if (proc::peak_resident_bytes(process) > job_.memory_limit) {
        tracer_.enforce(process, Limit::memory);
      }
    }
  }

  bool is_beyond_killing() const {
    return !is_waiting_ && Clock::now() - wait_start_ > Seconds(job_.timeout) + 5s;
  }

  const Job& job_;
  int client_;
  int signals_;
  std::optional<Confinement> confinement_;
  std::array<Pipe, 3> pipes_{make_pipe(), make_pipe(), make_pipe()};
  Pipe input_ = job_.may_wait ? make_pipe() : Pipe();
  std::string from_client_;
  std::string unsent_input_;
  bool has_asked_to_wait_ = false;
  bool is_waiting_ = false;
  std::set<pid_t> engine_processes_;
  std::array<OutputExcerpt, 2> excerpts_;
  Observation result_;
  std::size_t next_record_ = 0;
  bool has_result_ = false;
  Clock::time_point wait_start_ = Clock::now();
  Clock::time_point next_memory_check_ = wait_start_ + memory_check_period;
  Tracer tracer_;
};

}  // namespace

std::optional<Observation> supervise(const Job& job, int client, int signals) {
  return Supervision(job, client, signals).run();
}

}  // namespace archreg
