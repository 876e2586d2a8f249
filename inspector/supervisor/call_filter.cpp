#include "inspector/supervisor/call_filter.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

#ifdef __x86_64__
constexpr std::uint32_t own_architecture = AUDIT_ARCH_X86_64;
#elif defined(__AARCH64EL__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t own_architecture = 0;
#endif

constexpr std::uint32_t first_x32_call = 0x4000'0000;
constexpr std::uint32_t socket_type_bits = 0xf;
constexpr unsigned answers_outlast_signals = 1 << 5;  // From Linux 5.19.
constexpr std::uint32_t call_denied = SECCOMP_RET_ERRNO | EACCES;
constexpr std::uint32_t call_absent = SECCOMP_RET_ERRNO | ENOSYS;

// It holds if the low word of an argument, within `mask`, is `value`.
struct ArgumentTest {
  std::size_t index = 0;
  std::uint32_t value = 0;
  std::uint32_t mask = ~0U;
};

ArgumentTest has_bits(std::size_t index, std::uint32_t bits) { return {index, bits, bits}; }

sock_filter instruction(int code, std::size_t operand, std::size_t if_true = 0,
                        std::size_t if_false = 0) {
  return {static_cast<std::uint16_t>(code), static_cast<std::uint8_t>(if_true),
          static_cast<std::uint8_t>(if_false), static_cast<std::uint32_t>(operand)};
}

sock_filter load_word(std::size_t offset) { return instruction(BPF_LD | BPF_W | BPF_ABS, offset); }
sock_filter return_action(std::uint32_t action) { return instruction(BPF_RET | BPF_K, action); }
sock_filter skip_unless(std::uint32_t value, std::size_t count) {
  return instruction(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count);
}

// The first rule that fits a call decides.
void add_call_rule(std::vector<sock_filter>& program, std::uint32_t call, std::uint32_t action,
                   std::initializer_list<ArgumentTest> tests = {}) {
  constexpr std::size_t test_length = 3;
  std::size_t rest = (tests.size() * test_length) + 1;
  program.insert(program.end(), {load_word(offsetof(seccomp_data, nr)), skip_unless(call, rest)});
  for (const auto& [index, value, mask] : tests) {
    rest -= test_length;
    program.insert(program.end(),
                   {load_word(offsetof(seccomp_data, args) + (index * sizeof(std::uint64_t))),
                    instruction(BPF_ALU | BPF_AND | BPF_K, mask), skip_unless(value, rest)});
  }
  program.push_back(return_action(action));
}

// A datagram needs no connection, so only streams can be made.
void add_socket_rules(std::vector<sock_filter>& program) {
  const ArgumentTest is_stream{1, SOCK_STREAM, socket_type_bits};
  const auto allow = [&](std::uint32_t call, std::initializer_list<ArgumentTest> tests) {
    add_call_rule(program, call, SECCOMP_RET_ALLOW, tests);
  };
  for (const std::uint32_t family : {AF_UNIX, AF_INET, AF_INET6}) {
    for (const std::uint32_t protocol : {IPPROTO_IP, IPPROTO_TCP})
      allow(SYS_socket, {{0, family}, is_stream, {2, protocol}});
  }
  allow(SYS_socket, {{0, AF_NETLINK}, {2, NETLINK_ROUTE}});  // For getifaddrs.
  allow(SYS_socketpair, {{0, AF_UNIX}, is_stream});
  allow(SYS_socketpair, {{0, AF_UNIX}, {1, SOCK_SEQPACKET, socket_type_bits}});
  for (const std::uint32_t call :
       {SYS_socket, SYS_socketpair, SYS_connect, SYS_accept, SYS_accept4}) {
    add_call_rule(program, call, call_denied);
  }
  // These connect as they send.
  add_call_rule(program, SYS_sendto, call_denied, {has_bits(3, MSG_FASTOPEN)});
  add_call_rule(program, SYS_sendmsg, call_denied, {has_bits(2, MSG_FASTOPEN)});
  add_call_rule(program, SYS_sendmmsg, call_denied, {has_bits(3, MSG_FASTOPEN)});
  add_call_rule(program, SYS_io_uring_setup, call_absent);  // Its operations pass no filter.
}

// A filter cannot see paths. These flags leave out the thousands of files that an import reads:
// shm_open and sem_open always give one of them.
void add_file_rules(std::vector<sock_filter>& program) {
  for (const std::uint32_t flag : {O_WRONLY, O_RDWR, O_CREAT, O_NOFOLLOW}) {
    add_call_rule(program, SYS_openat, SECCOMP_RET_USER_NOTIF, {has_bits(2, flag)});
#ifdef SYS_open
    add_call_rule(program, SYS_open, SECCOMP_RET_USER_NOTIF, {has_bits(1, flag)});
#endif
  }
  for (const std::uint32_t call : {SYS_linkat, SYS_unlinkat})
    add_call_rule(program, call, SECCOMP_RET_USER_NOTIF);
#ifdef SYS_open
  for (const std::uint32_t call : {SYS_link, SYS_unlink})
    add_call_rule(program, call, SECCOMP_RET_USER_NOTIF);
#endif
}

}  // namespace

CallFilter::CallFilter(bool reports_files)
    : reports_files_(reports_files),
      // Calls of another architecture have other numbers.
      program_{load_word(offsetof(seccomp_data, arch)), skip_unless(own_architecture, 2),
               load_word(offsetof(seccomp_data, nr)),
               instruction(BPF_JMP | BPF_JGE | BPF_K, first_x32_call, 0, 1),
               return_action(call_absent)} {
  add_socket_rules(program_);
  if (reports_files) add_file_rules(program_);
  program_.push_back(return_action(SECCOMP_RET_ALLOW));
}

int CallFilter::install() const {
  if (own_architecture == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return -1;
  const sock_fprog program{static_cast<std::uint16_t>(program_.size()),
                           const_cast<sock_filter*>(program_.data())};
  const auto install_with = [&](unsigned long flags) {
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
  };
  if (!reports_files_) return install_with(0);
  const int listener = install_with(SECCOMP_FILTER_FLAG_NEW_LISTENER | answers_outlast_signals);
  return listener < 0 && errno == EINVAL ? install_with(SECCOMP_FILTER_FLAG_NEW_LISTENER)
                                         : listener;
}

bool CallFilter::works_here() const {
  Pipe installed = make_pipe();
  Pipe done = make_pipe();
  std::string heard;
  const pid_t child = fork();
  if (child == 0) {
    done.writer.reset();
    if (install() >= 0 && write_all(installed.writer.get(), "y"))
      read_some(done.reader.get(), heard);
    _exit(0);
  }
  if (child < 0) throw_system_error("cannot confine a rehearsal");
  installed.writer.reset();
  const bool works =
      read_some(installed.reader.get(), heard) &&
      (!reports_files_ || open_for_reading("/proc/" + std::to_string(child) + "/mem"));
  done.writer.reset();
  waitpid(child, nullptr, 0);
  return works;
}

}  // namespace archreg
