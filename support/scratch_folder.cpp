#include "support/scratch_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::string_view scratch_prefix = "archreg-scratch-";

// This is empty if another process holds the folder. The kernel releases a dead one's lock.
Descriptor lock_folder(const std::string& path) {
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return folder && flock(folder.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : Descriptor();
}

void remove_tree(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::string scratch_parent(const Environment& environment) {
  const std::string named = environment.get("TMPDIR");
  return named.empty() ? "/tmp" : absolute_path(named);
}

}  // namespace

void remove_abandoned_scratch(const Environment& environment) {
  const std::string parent = scratch_parent(environment);
  for (const std::string& name : list_folder(parent).value_or(Strings{})) {
    if (!name.starts_with(scratch_prefix)) continue;
    const std::string path = join({parent, name}, "/");
    const Descriptor lock = lock_folder(path);
    struct stat status{};
    if (!lock || fstat(lock.get(), &status) != 0 || status.st_uid != geteuid()) continue;
    // A new, empty folder may be one that its maker is about to lock, and then to make sticky.
    constexpr int minute = 60;
    if ((status.st_mode & S_ISVTX) != 0 || time(nullptr) - status.st_mtime > minute ||
        !list_folder(path).value_or(Strings{}).empty()) {
      remove_tree(path);
    }
  }
}

ScratchFolder::ScratchFolder(const Environment& environment) {
  remove_abandoned_scratch(environment);
  const std::string parent = scratch_parent(environment);
  path_ = parent + "/" + std::string(scratch_prefix) + "XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw ScratchError("cannot make a scratch folder in " + parent + ": " + error_text(errno) +
                       "; set TMPDIR to a folder that can be written");
  }
  lock_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(lock_.get(), LOCK_EX);
  fchmod(lock_.get(), S_ISVTX | S_IRWXU);
}

ScratchFolder::~ScratchFolder() { remove_tree(path_); }

bool is_in_scratch_folder(const std::string& path) { return contains(path, scratch_prefix); }

}  // namespace archreg
