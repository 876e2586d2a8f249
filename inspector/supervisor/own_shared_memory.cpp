#include "inspector/supervisor/own_shared_memory.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <random>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// One byte, with room for one descriptor.
struct DescriptorMessage {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &content,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

int result_or_errno(int result) { return result < 0 ? -errno : result; }

}  // namespace

OwnSharedMemory::OwnSharedMemory(const std::string& scratch)
    : folder_(open(scratch.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      prefix_("shm-" + std::to_string(std::random_device()()) + "-") {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_system_error("cannot confine a rehearsal");
  sender_.reset(ends[0]);
  receiver_.reset(ends[1]);
}

bool OwnSharedMemory::hand_over(int listener) const {
  DescriptorMessage message;
  cmsghdr* const part = CMSG_FIRSTHDR(&message.header);
  part->cmsg_len = CMSG_LEN(sizeof listener);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(part), &listener, sizeof listener);
  return sendmsg(sender_.get(), &message.header, 0) == 1;
}

void OwnSharedMemory::take_listener() {
  DescriptorMessage message;
  const bool has_come = recvmsg(receiver_.get(), &message.header, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* const part = has_come ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (part == nullptr) throw Error("cannot give a rehearsal its own shared memory");
  int listener = -1;
  std::memcpy(&listener, CMSG_DATA(part), sizeof listener);
  listener_.reset(listener);
  receiver_.reset();
}

std::string OwnSharedMemory::object_named_by(const seccomp_notif& call, std::size_t index) const {
  constexpr std::string_view start = "/dev/shm/";
  std::array<char, start.size() + NAME_MAX + 2> text{};
  const Descriptor memory = open_for_reading("/proc/" + std::to_string(call.pid) + "/mem");
  const auto address = static_cast<off_t>(call.data.args[index]);
  if (!memory || pread(memory.get(), text.data(), text.size() - 1, address) < 0) return "";
  const std::string_view path = text.data();
  if (!path.starts_with(start)) return "";
  const std::string name(path.substr(start.size()));
  return name.empty() || name.find('/') != std::string::npos || name == "." || name == ".."
             ? ""
             : prefix_ + name;
}

void OwnSharedMemory::serve(int events) {
  if (!listener_) return take_listener();
  if ((events & POLLIN) == 0) return listener_.reset();  // All its processes have gone.
  seccomp_notif call{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
  seccomp_notif_resp answer{.id = call.id};
  if (const std::optional<int> result = carry_out(call); !result) {
    answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else if (*result < 0) {
    answer.error = *result;
  } else {
    answer.val = *result;
  }
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

std::optional<int> OwnSharedMemory::carry_out(const seccomp_notif& call) {
  const auto remove = [&](std::size_t index) -> std::optional<int> {
    const std::string name = object_named_by(call, index);
    if (name.empty()) return std::nullopt;
    return result_or_errno(unlinkat(folder_.get(), name.c_str(), 0));
  };
  // This is how sem_open publishes a semaphore.
  const auto link = [&](std::size_t from_index, std::size_t to_index) -> std::optional<int> {
    const std::string from = object_named_by(call, from_index);
    const std::string to = object_named_by(call, to_index);
    if (from.empty() || to.empty()) return std::nullopt;
    return result_or_errno(linkat(folder_.get(), from.c_str(), folder_.get(), to.c_str(), 0));
  };
  switch (call.data.nr) {
    case SYS_openat:
      return open_object(call, 1);
    case SYS_unlinkat:
      return remove(1);
    case SYS_linkat:
      return link(1, 3);
#ifdef SYS_open
    case SYS_open:
      return open_object(call, 0);
    case SYS_unlink:
      return remove(0);
    case SYS_link:
      return link(0, 1);
#endif
    default:
      return std::nullopt;
  }
}

std::optional<int> OwnSharedMemory::open_object(const seccomp_notif& call, std::size_t path_index) {
  const std::string name = object_named_by(call, path_index);
  if (name.empty()) return std::nullopt;
  const int flags = static_cast<int>(call.data.args[path_index + 1]);
  // The worker can put links and FIFOs in the folder, and this process is not confined.
  const int safe_flags = (flags & (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND)) |
                         O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  const Descriptor object(openat(folder_.get(), name.c_str(), safe_flags, 0600));
  if (!object) return -errno;
  seccomp_notif_addfd gift{.id = call.id,
                           .srcfd = static_cast<__u32>(object.get()),
                           .newfd_flags = static_cast<__u32>(flags & O_CLOEXEC)};
  return result_or_errno(ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &gift));
}

}  // namespace archreg
