#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/strings.hpp"

namespace archreg {

struct Frame {
  std::string object;        // Empty if the address is in no file.
  std::uint64_t offset = 0;  // From the object's first byte in memory, as addr2line wants it.
  std::string function;      // Demangled; empty if unknown.
  std::uint64_t function_offset = 0;
};
using Stack = std::vector<Frame>;

struct ThreadStack {
  std::string name;
  Stack frames;
};

// What the kernel said about a signal.
struct Fault {
  int signal = 0;
  int code = 0;
  std::optional<std::uint64_t> address;
  int sender = 0;  // A process id; 0 if unknown.
  std::string sender_name;
  bool sender_is_watched = false;  // It is a process of the same tree.
  std::string instruction;         // The bytes at an illegal instruction.
  bool stack_overflow = false;
};

enum class Limit { none, deadline, memory, cgroup_memory };

// How one process ended.
struct Ending {
  int pid = 0;
  std::optional<int> exit_code;
  std::optional<int> signal;
  Limit limit = Limit::none;
  std::uint64_t peak_memory = 0;  // Resident bytes.

  // The rest needs ptrace, and is taken only when something went wrong.
  std::optional<Fault> fault;
  Stack backtrace;
  std::vector<ThreadStack> other_threads;  // For a hang.
  Strings mapped;                          // Files with code in memory.
  std::string program;
  std::string working_folder;
  Strings command;
  Strings environment;
  bool is_followed_by_program = false;  // Some process of the tree started a program after it.

  void take_wait_status(int status);
  bool is_clean() const { return exit_code == 0 && limit == Limit::none; }
};

// One run of a worker.
struct Job {
  Strings command;
  Strings environment;
  double timeout = 0;              // Seconds; a "progress" record starts it anew.
  std::uint64_t memory_limit = 0;  // Resident bytes, for each process.
  bool use_ptrace = true;
  std::string writable_folder;  // If this is set, the worker is confined to it.
  Strings named_files;          // It may read these, wherever they are.
  // The worker may pause with a "waiting" record. That is observed like an end, and stops the
  // deadline until the client gives it more input.
  bool may_wait = false;
};

struct Observation {
  Ending worker;
  std::vector<Ending> descendants;  // Those that did not end cleanly.
  std::string standard_output;      // Head and tail.
  std::string standard_error;
  std::string records;  // The worker's side of the protocol.
  bool too_many_records = false;
  std::string why_untraced;  // Empty if ptrace worked.
  std::string why_unconfined;
  double longest_wait = 0;  // The most seconds that the deadline had to cover.
  int exec_error = 0;       // errno, if the program could not be started.
  bool is_waiting = false;  // The worker lives. `records` are those since it last waited.
};

inline constexpr std::size_t most_record_bytes = 32 << 20;

// A message is a kind, a 32-bit length and that many bytes.
enum class MessageKind : char { job, started, progress, observation, trouble, input };
struct Message {
  MessageKind kind;
  std::string body;
};
std::string frame_message(MessageKind kind, std::string_view body);
std::optional<Message> take_message(std::string& received);  // Nothing until one is complete.

std::string pack_job(const Job& job);
std::optional<Job> unpack_job(std::string_view bytes);
std::string pack_observation(const Observation& observation);
std::optional<Observation> unpack_observation(std::string_view bytes);

std::string signal_name(int signal);
bool is_crash_signal(int signal);

}  // namespace archreg
