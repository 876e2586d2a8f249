#include "daemon/input_watch.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "support/files.hpp"

namespace archreg {
namespace {

// inotify misses new mounts, and writes through a mapping or a hard link in another folder.
constexpr std::chrono::seconds longest_trust{60};
constexpr std::uint32_t changes_of_listing = IN_CREATE | IN_DELETE | IN_MOVE;
constexpr std::uint32_t changes_of_content = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB;

// On the others, such as NFS and FUSE, a change may be made where this kernel does not see it.
bool is_on_local_file_system(const std::string& folder) {
  constexpr std::int64_t zfs = 0x2fc12fc1;
  constexpr std::array<std::int64_t, 10> kinds{EXT4_SUPER_MAGIC,
                                               XFS_SUPER_MAGIC,
                                               BTRFS_SUPER_MAGIC,
                                               F2FS_SUPER_MAGIC,
                                               zfs,
                                               TMPFS_MAGIC,
                                               OVERLAYFS_SUPER_MAGIC,
                                               SQUASHFS_MAGIC,
                                               EROFS_SUPER_MAGIC_V1,
                                               RAMFS_MAGIC};
  struct statfs status{};
  return statfs(folder.c_str(), &status) == 0 && std::ranges::count(kinds, status.f_type) > 0;
}

bool is_mount_point(const std::string& path) {
  struct statx status{};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// An empty name stands for the folder's listing.
std::uint64_t subject_of(int watch, std::string_view name) {
  return checksum(std::to_string(watch).append("/").append(name));
}

}  // namespace

// Watches every name on the way to an input, since any of them can be swapped for another.
class InputWatch::Setter {
 public:
  explicit Setter(InputWatch& owner) : owner_(owner) {}

  bool cover(const Input& input) {
    const std::string place = follow(absolute_path(input.path), 0);
    if (input.stamp.kind == Stamp::Kind::folder) watch(place, "");
    if (input.stamp.kind == Stamp::Kind::file && is_mount_point(place)) watch_file(place);
    return is_whole_;
  }

 private:
  // Gives the path without links.
  std::string follow(const std::string& path, int links) {
    constexpr int most_links = 40;
    if (links > most_links) is_whole_ = false;
    const std::size_t slash = path.rfind('/');
    if (slash == std::string::npos || !is_whole_) return "";
    const std::string name = path.substr(slash + 1);
    const std::string above = path.substr(0, slash);
    auto known = folders_.find(above);
    if (known == folders_.end()) known = folders_.emplace(above, follow(above, links)).first;
    const std::string& folder = known->second;
    if (name.empty() || name == ".") return folder;
    if (name == "..") return folder.substr(0, folder.rfind('/'));
    watch(folder, name);
    std::string place = folder + "/" + name;
    const std::string target = link_target(place);
    if (target.empty()) return place;
    return follow(target.starts_with('/') ? target : folder + "/" + target, links + 1);
  }

  void watch(const std::string& folder, const std::string& name) {
    const auto [known, is_new] = watches_.try_emplace(folder);
    if (is_new) {
      const std::string path = folder + "/";
      known->second = inotify_add_watch(owner_.events_.get(), path.c_str(),
                                        changes_of_listing | changes_of_content);
      // The watch on its parent tells when an absent folder appears.
      const bool is_absent = known->second < 0 && (errno == ENOENT || errno == ENOTDIR);
      if (!is_absent && (known->second < 0 || !is_on_local_file_system(path))) is_whole_ = false;
    }
    if (known->second >= 0) owner_.subjects_.push_back(subject_of(known->second, name));
  }

  // A write to a file that is mounted on its own is told only to the folder that it comes from.
  void watch_file(const std::string& path) {
    is_whole_ = is_whole_ && is_on_local_file_system(path) &&
                inotify_add_watch(owner_.events_.get(), path.c_str(), changes_of_content) >= 0;
  }

  InputWatch& owner_;
  std::map<std::string, std::string> folders_;
  std::map<std::string, int> watches_;
  bool is_whole_ = true;
};

bool InputWatch::has_news() const {
  std::array<char, 16 << 10> bytes{};
  for (ssize_t size = 0; (size = read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (const char* next = bytes.data(); next < bytes.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, next, sizeof event);
      const std::string_view name = event.len > 0 ? next + sizeof event : "";
      const auto is_subject = [this, watch = event.wd](std::string_view each) {
        return std::ranges::binary_search(subjects_, subject_of(watch, each));
      };
      // Without a name, it is about the folder itself, or says that events were lost.
      if (name.empty() || is_subject(name) ||
          ((event.mask & changes_of_listing) != 0 && is_subject("")))
        return true;
      next += sizeof event + event.len;
    }
  }
  return errno != EAGAIN;
}

bool InputWatch::is_quiet() {
  if (!events_) return false;
  if (std::chrono::steady_clock::now() < renewal_ && !has_news()) return true;
  *this = {};
  return false;
}

void InputWatch::renew(const std::vector<Input>& inputs) {
  const auto now = std::chrono::steady_clock::now();
  if (now < renewal_ || !std::ranges::all_of(inputs, &Input::is_settled)) return;
  renewal_ = now + longest_trust;
  events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  Setter setter(*this);
  if (!events_ ||
      !std::ranges::all_of(inputs, [&](const Input& each) { return setter.cover(each); })) {
    events_.reset();
    subjects_.clear();
  }
  std::ranges::sort(subjects_);
}

}  // namespace archreg
