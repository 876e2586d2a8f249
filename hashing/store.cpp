#include "hashing/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "hashing/hasher.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {
using namespace std::chrono_literals;

constexpr std::size_t largest_entry = 128 << 20;
constexpr std::string_view suffix = ".entry";
constexpr std::size_t name_length = 33;
constexpr std::string_view download_suffix = ".fetch";
constexpr std::size_t largest_download = 1 << 30;

std::string download_name(const std::string& key) {
  return fmt::format("{:016x}-{:016x}{}", checksum("download"), checksum(key), download_suffix);
}

// The key tells two downloads of one name apart, and the checksum shows damage.
std::string download_heading(const std::string& key, std::string_view bytes) {
  return fmt::format("archreg-download 1 {:016x} {}\n", checksum(bytes), key);
}

}  // namespace

std::optional<std::string> Store::load(const std::string& name) const {
  if (folder_.empty()) return std::nullopt;
  return read_file(folder_ + "/" + name + std::string(suffix), largest_entry);
}

void Store::create_folder() const {
  if (folder_.empty()) throw Error("there is no home folder; set --cache-dir");
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) throw_system_error("cannot create " + folder_, error.value());
}

void Store::save(const std::string& name, std::string_view bytes) const {
  create_folder();
  replace_file(folder_ + "/" + name + std::string(suffix), bytes);
}

std::optional<std::string> Store::load_download(const std::string& key) const {
  auto bytes = folder_.empty() ? std::nullopt
                               : read_file(folder_ + "/" + download_name(key), largest_download);
  if (!bytes) return std::nullopt;
  const std::string heading = bytes->substr(0, download_heading(key, "").size());
  bytes->erase(0, heading.size());
  return heading == download_heading(key, *bytes) ? std::move(bytes) : std::nullopt;
}

void Store::save_download(const std::string& key, std::string_view bytes) const {
  create_folder();
  replace_file(folder_ + "/" + download_name(key), download_heading(key, bytes).append(bytes));
}

Descriptor Store::lock(const std::string& name, double patience,
                       const std::stop_token& stop) const {
  try {
    create_folder();
  } catch (const Error&) {
    return {};
  }
  // One byte of one file for each entry. The kernel releases it if its holder is killed.
  Descriptor file(
      open((folder_ + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  // Whoever may write the folder must be able to take the lock, whatever its maker's umask was.
  struct stat of_folder{};
  struct stat of_file{};
  if (stat(folder_.c_str(), &of_folder) == 0 && fstat(file.get(), &of_file) == 0 &&
      of_file.st_nlink == 1) {
    const mode_t writers = of_folder.st_mode & 0222;
    const mode_t wanted = of_file.st_mode | writers | writers << 1;
    if (wanted != of_file.st_mode) fchmod(file.get(), wanted & 0777);
  }
  flock range{.l_type = F_WRLCK,
              .l_whence = SEEK_SET,
              .l_start = static_cast<off_t>(checksum(name) >> 2),
              .l_len = 1};
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience);
  for (auto pause = 1ms; fcntl(file.get(), F_OFD_SETLK, &range) != 0; pause += 1ms) {
    const bool is_held = errno == EAGAIN || errno == EACCES;
    if (!is_held || stop.stop_requested() || std::chrono::steady_clock::now() > give_up) return {};
    std::this_thread::sleep_for(std::min(pause, 50ms));
  }
  return file;
}

std::vector<Store::File> Store::files() const {
  std::vector<File> found;
  for (const std::string& name : list_folder(folder_).value_or(Strings{})) {
    struct stat status{};
    if (name.find_first_not_of("0123456789abcdef-") != name_length) continue;
    const std::string ending = name.substr(name_length);
    if (!starts_with_any(ending, {suffix, download_suffix}) ||
        lstat((folder_ + "/" + name).c_str(), &status) != 0) {
      continue;
    }
    const bool is_download = ending == download_suffix;
    found.push_back({ending == suffix ? name.substr(0, name_length) : name,
                     static_cast<std::uint64_t>(status.st_size), status.st_mtime,
                     ending != suffix && !is_download, is_download});
  }
  std::ranges::stable_sort(found, {}, &File::modified);
  return found;
}

std::size_t Store::remove_if(const std::function<bool(const File&)>& is_unwanted) const {
  std::size_t removed = 0;
  for (const File& file : files()) {
    if (!is_unwanted(file)) continue;
    const std::string path = folder_ + "/" + file.name + std::string(file.is_entry() ? suffix : "");
    if (std::remove(path.c_str()) != 0 && errno != ENOENT) {
      throw_system_error("cannot remove " + path);
    }
    ++removed;
  }
  return removed;
}

std::size_t Store::shrink_to(std::uint64_t bytes) const {
  std::uint64_t total = 0;
  for (const File& file : files()) total += file.bytes;
  if (total <= bytes) return 0;
  return remove_if([&](const File& file) {
    if (total <= bytes) return false;
    total -= std::min(total, file.bytes);
    return true;
  });
}

}  // namespace archreg
