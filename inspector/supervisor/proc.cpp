#include "inspector/supervisor/proc.hpp"

#include <unistd.h>

#include <csignal>

#include "support/files.hpp"

namespace archreg::proc {
namespace {

std::vector<pid_t> numbers(const Strings& words) {
  std::vector<pid_t> pids;
  for (const std::string& word : words) {
    if (const auto pid = parse_number<pid_t>(word)) pids.push_back(*pid);
  }
  return pids;
}

std::vector<pid_t> children(pid_t parent) {
  std::vector<pid_t> found;
  // The list is a kernel option; without it, every process has to be asked for its parent.
  static const bool kernel_lists_children = exists("/proc/thread-self/children");
  if (kernel_lists_children) {
    for (const pid_t thread : threads(parent)) {
      const std::string list = read(parent, "task/" + std::to_string(thread) + "/children");
      for (const pid_t child : numbers(split(list, " \n"))) found.push_back(child);
    }
    return found;
  }
  for (const pid_t pid : numbers(list_folder("/proc").value_or(Strings{}))) {
    if (status_field(pid, "PPid") == std::to_string(parent)) found.push_back(pid);
  }
  return found;
}

}  // namespace

std::string path(pid_t pid, std::string_view name) {
  return "/proc/" + std::to_string(pid) + "/" + std::string(name);
}

std::string read(pid_t pid, std::string_view name) {
  return read_file(path(pid, name)).value_or("");
}

Strings read_list(pid_t pid, std::string_view name) {
  // An argument may be empty. A process that has set its title leaves padding at the end.
  Strings words = split(read(pid, name), std::string_view("\0", 1), EmptyPieces::keep);
  while (!words.empty() && words.back().empty()) words.pop_back();
  return words;
}

std::string status_field(pid_t pid, std::string_view field) {
  const std::string status = read(pid, "status");
  const std::string label = "\n" + std::string(field) + ":";
  const std::size_t at = status.find(label);
  if (at == std::string::npos) return {};
  const std::size_t start = at + label.size();
  return std::string(
      trim(std::string_view(status).substr(start, status.find('\n', start) - start)));
}

std::string name(pid_t pid) { return std::string(trim(read(pid, "comm"))); }

bool has_signal_in(pid_t pid, std::string_view mask, int signal) {
  const auto bits = parse_number<std::uint64_t>(status_field(pid, mask), 16).value_or(0);
  return ((bits >> (signal - 1)) & 1) != 0;
}

bool ignores_signal(pid_t pid, int signal) {
  if (signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT) {
    return !catches_signal(pid, signal);
  }
  return has_signal_in(pid, "SigIgn", signal);
}

long times_blocked(pid_t thread) {
  return parse_number<long>(status_field(thread, "voluntary_ctxt_switches")).value_or(-1);
}

std::uint64_t peak_resident_bytes(pid_t pid) {
  const std::string field = status_field(pid, "VmHWM");
  return parse_number<std::uint64_t>(field.substr(0, field.find(' '))).value_or(0) * 1024;
}

std::string read_memory(pid_t pid, std::uint64_t address, std::size_t size) {
  const Descriptor memory = open_for_reading(path(pid, "mem"));
  std::string bytes(size, '\0');
  const ssize_t count = pread(memory.get(), bytes.data(), size, static_cast<off_t>(address));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

std::vector<pid_t> threads(pid_t pid) {
  return numbers(list_folder(path(pid, "task")).value_or(Strings{}));
}

std::vector<pid_t> descendants(pid_t pid) {
  std::vector<pid_t> found = children(pid);
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const pid_t child : children(found[i])) found.push_back(child);
  }
  return found;
}

}  // namespace archreg::proc
