#include "inspector/supervisor/confinement.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {
namespace {

// The headers of the oldest supported distribution lack what later versions of Landlock added.
struct HandledAccess {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};
constexpr std::uint64_t refer_access = 1 << 13;     // From version 2.
constexpr std::uint64_t truncate_access = 1 << 14;  // From version 3.
constexpr std::uint64_t connect_access = 1 << 1;    // From version 4.
constexpr std::uint64_t signal_scope = 1 << 1;      // From version 6.
constexpr std::uint64_t read_access = LANDLOCK_ACCESS_FS_READ_FILE;

constexpr std::uint64_t first_write_access =
    LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
    LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
    LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
    LANDLOCK_ACCESS_FS_MAKE_SYM;

// EBADFD is for a mounted pipe or the like, which Landlock does not restrict.
void allow_below(const Descriptor& rules, const std::string& path, std::uint64_t access) {
  const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
  const landlock_path_beneath_attr rule{.allowed_access = access, .parent_fd = place.get()};
  if (place &&
      syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0 &&
      errno != EBADFD) {
    throw_system_error("cannot confine a rehearsal to " + path);
  }
}

// Landlock can only allow, so one folder is left out by allowing all that is beside the way to it.
// Shared-memory objects are its own files. Its subfolders may hold a model, or an engine.
void allow_reading_but_in(const Descriptor& rules, const std::string& hidden) {
  std::string folder;
  Strings way = split(hidden, "/");
  way.emplace_back();
  for (const std::string& next : way) {
    for (const std::string& name : list_folder(folder + "/").value_or(Strings{})) {
      const std::string path = join({folder, name}, "/");
      struct stat status{};
      if (name == next || lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) continue;
      if (folder != hidden || S_ISDIR(status.st_mode)) allow_below(rules, path, read_access);
    }
    folder += "/" + next;
  }
}

// Empty if it can be hidden.
std::string why_readable(const std::string& shared, const Job& job) {
  // Skeletons are written beside the scratch folder, and later than the rules.
  for (std::string path = real_path(job.writable_folder); is_in_scratch_folder(path + "/");) {
    path = parent_folder(path);
    if (path == shared) return "TMPDIR is /dev/shm";
  }
  for (std::string folder = shared; folder != "/";) {
    folder = parent_folder(folder);
    if (!list_folder(folder)) return folder + " cannot be listed";
  }
  return "";
}

}  // namespace

Confinement::Confinement(const Job& job) {
  const long version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) {
    shortfalls_.emplace_back(
        "it can write files and signal processes, since this kernel or container does not offer "
        "Landlock");
  } else if (version < 3) {
    shortfalls_.emplace_back(
        "it can truncate files and signal processes, since this kernel's Landlock is older than "
        "Linux 6.2's");
  } else if (version < 6) {
    shortfalls_.emplace_back(
        "it can signal processes, since this kernel's Landlock is older than Linux 6.12's");
  }
  choose_filter(job, version);
  if (version >= 1) make_rules(job, version);
}

void Confinement::choose_filter(const Job& job, long landlock_version) {
  if (landlock_version >= 1 && filter_.emplace(/*reports_files=*/true).works_here()) {
    shared_memory_.emplace(job.writable_folder);
    return;
  }
  if (landlock_version >= 1) {
    shortfalls_.emplace_back(
        "it can read and write /dev/shm, since archreg may not answer its system calls here");
  }
  if (filter_.emplace(/*reports_files=*/false).works_here()) return;
  filter_.reset();
  shortfalls_.emplace_back("it can reach sockets, since no seccomp filter can be set here");
}

void Confinement::make_rules(const Job& job, long landlock_version) {
  const std::string shared = real_path("/dev/shm");
  bool hides = shared_memory_.has_value();
  if (const std::string reason = hides ? why_readable(shared, job) : ""; !reason.empty()) {
    shortfalls_.push_back("it can read /dev/shm, since " + reason);
    hides = false;
  }
  const auto from = [&](long version, std::uint64_t bits) {
    return landlock_version >= version ? bits : 0;
  };
  const HandledAccess handled{.files = first_write_access | from(2, refer_access) |
                                       from(3, truncate_access) | (hides ? read_access : 0),
                              .network = from(4, connect_access),
                              .scopes = from(6, signal_scope)};
  rules_.reset(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules_) throw_system_error("cannot confine a rehearsal");
  allow_below(rules_, job.writable_folder, handled.files);
  if (!shared_memory_) allow_below(rules_, shared, handled.files);
  if (hides) {
    allow_reading_but_in(rules_, shared);
    for (const std::string& file : job.named_files) {
      if (parent_folder(real_path(file)) == shared) allow_below(rules_, file, read_access);
    }
  }
  // A GPU is asked its name through these devices. Disks stay out of reach.
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/nvidiactl", "/dev/dxg"}) {
    allow_below(rules_, device, LANDLOCK_ACCESS_FS_WRITE_FILE);
  }
  for (int number = 0; number < 16; ++number) {
    allow_below(rules_, "/dev/nvidia" + std::to_string(number), LANDLOCK_ACCESS_FS_WRITE_FILE);
  }
}

bool Confinement::enforce() const {
  if (rules_ && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                 syscall(SYS_landlock_restrict_self, rules_.get(), 0) != 0)) {
    return false;
  }
  const int listener = filter_ ? filter_->install() : 0;
  return listener >= 0 && (!shared_memory_ || shared_memory_->hand_over(listener));
}

}  // namespace archreg
