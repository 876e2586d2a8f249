#include "diagnosis/protocol/observation.hpp"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "diagnosis/protocol/observation_packing.hpp"

namespace archreg {

ARCHREG_PACKED(Fault, Field{1, it.signal}, Field{2, it.code}, Field{3, it.address},
               Field{4, it.sender}, Field{5, it.sender_name}, Field{6, it.instruction},
               Field{7, it.stack_overflow})
ARCHREG_PACKED(Ending, Field{1, it.pid}, Field{2, it.exit_code}, Field{3, it.signal},
               Field{4, it.limit}, Field{5, it.peak_memory}, Field{6, it.fault},
               Field{7, it.backtrace}, Field{8, it.other_threads}, Field{9, it.mapped},
               Field{10, it.program}, Field{11, it.working_folder}, Field{12, it.command},
               Field{13, it.environment})
ARCHREG_PACKED(Job, Field{1, it.command}, Field{2, it.environment}, Field{3, it.timeout},
               Field{4, it.memory_limit}, Field{5, it.use_ptrace}, Field{6, it.writable_folder},
               Field{7, it.may_wait}, Field{8, it.named_files})
ARCHREG_PACKED(Observation, Field{1, it.worker}, Field{2, it.descendants},
               Field{3, it.standard_output}, Field{4, it.standard_error}, Field{5, it.records},
               Field{6, it.too_many_records}, Field{7, it.why_untraced}, Field{8, it.longest_wait},
               Field{9, it.exec_error}, Field{10, it.why_unconfined}, Field{11, it.is_waiting})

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
