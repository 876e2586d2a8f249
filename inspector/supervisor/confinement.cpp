#include "inspector/supervisor/confinement.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "support/error.hpp"

namespace archreg {
namespace {

// The headers of the oldest supported distribution lack what later versions of Landlock added.
struct HandledAccess {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
};
constexpr std::uint64_t refer_access = 1 << 13;     // From version 2.
constexpr std::uint64_t truncate_access = 1 << 14;  // From version 3.
constexpr std::uint64_t connect_access = 1 << 1;    // From version 4.

constexpr std::uint64_t first_write_access =
    LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
    LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
    LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
    LANDLOCK_ACCESS_FS_MAKE_SYM;

void allow_below(const Descriptor& rules, const std::string& path, std::uint64_t access) {
  const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
  const landlock_path_beneath_attr rule{.allowed_access = access, .parent_fd = place.get()};
  if (place &&
      syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    throw_system_error("cannot confine a rehearsal to " + path);
  }
}

}  // namespace

Confinement::Confinement(const std::string& writable_folder) {
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) {
    shortfall_ = "this kernel or container does not offer Landlock";
    return;
  }
  if (version < 4) shortfall_ = "this kernel's Landlock limits writing, but not connections";
  const HandledAccess handled{.files = first_write_access | (version >= 2 ? refer_access : 0) |
                                       (version >= 3 ? truncate_access : 0),
                              .network = version >= 4 ? connect_access : 0};
  rules_.reset(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules_) throw_system_error("cannot confine a rehearsal");
  allow_below(rules_, writable_folder, handled.files);
  // Python's locks between processes are files in /dev/shm, and a GPU is asked its name through
  // these devices. Disks stay out of reach.
  allow_below(rules_, "/dev/shm", handled.files);
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/nvidiactl", "/dev/dxg"}) {
    allow_below(rules_, device, LANDLOCK_ACCESS_FS_WRITE_FILE);
  }
  for (int number = 0; number < 16; ++number) {
    allow_below(rules_, "/dev/nvidia" + std::to_string(number), LANDLOCK_ACCESS_FS_WRITE_FILE);
  }
}

bool Confinement::enforce() const {
  return !rules_ || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                     syscall(SYS_landlock_restrict_self, rules_.get(), 0) == 0);
}

}  // namespace archreg
