#include "inspector/process/observation.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "inspector/process/observation_packing.hpp"

namespace archreg {

ARCHREG_PACKED(Fault, it.signal, it.code, it.address, it.sender, it.sender_name, it.instruction,
               it.stack_overflow)
ARCHREG_PACKED(Ending, it.pid, it.exit_code, it.signal, it.limit, it.peak_memory, it.fault,
               it.backtrace, it.other_threads, it.mapped, it.program, it.working_folder, it.command,
               it.environment)
ARCHREG_PACKED(Job, it.command, it.environment, it.timeout, it.memory_limit, it.use_ptrace)
ARCHREG_PACKED(Observation, it.worker, it.descendants, it.standard_output, it.standard_error,
               it.records, it.too_many_records, it.why_untraced, it.longest_wait, it.exec_error)

namespace {
constexpr std::size_t header_size = 1 + sizeof(std::uint32_t);
}

void Ending::take_wait_status(int status) {
  if (WIFSIGNALED(status)) {
    signal = WTERMSIG(status);
  } else {
    exit_code = WEXITSTATUS(status);
  }
}

std::string frame_message(MessageKind kind, std::string_view body) {
  const auto length = static_cast<std::uint32_t>(body.size());
  std::string message(header_size, static_cast<char>(kind));
  std::memcpy(&message[1], &length, sizeof length);
  return message.append(body);
}

std::optional<Message> take_message(std::string& received) {
  if (received.size() < header_size) return std::nullopt;
  std::uint32_t length = 0;
  std::memcpy(&length, &received[1], sizeof length);
  if (received.size() < header_size + length) return std::nullopt;
  Message message{static_cast<MessageKind>(received[0]), received.substr(header_size, length)};
  received.erase(0, header_size + length);
  return message;
}

std::string pack_job(const Job& job) { return pack(job); }
std::optional<Job> unpack_job(std::string_view bytes) { return unpack<Job>(bytes); }
std::string pack_observation(const Observation& observation) { return pack(observation); }
std::optional<Observation> unpack_observation(std::string_view bytes) {
  return unpack<Observation>(bytes);
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

bool is_crash_signal(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

}  // namespace archreg
