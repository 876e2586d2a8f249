#include "support/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <random>

#include "support/error.hpp"

namespace archreg {
namespace fs = std::filesystem;

namespace {

Descriptor open_without_waiting(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

}  // namespace

Descriptor open_for_reading(const std::string& path) {
  Descriptor file = open_without_waiting(path);
  if (file) fcntl(file.get(), F_SETFL, 0);
  return file;
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const Descriptor file = open_without_waiting(path);
  if (!file) return std::nullopt;
  std::string content;
  // A warm query reads a file for each plugin, so one read takes all of a regular file. The byte
  // beyond its size shows that it has not grown.
  if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                            status.st_size > 0 &&
                            static_cast<std::size_t>(status.st_size) <= limit) {
    content.resize(status.st_size + 1);
    content.resize(std::max<ssize_t>(read(file.get(), content.data(), content.size()), 0));
    if (std::ssize(content) == status.st_size) return content;
  }
  fcntl(file.get(), F_SETFL, 0);
  while (read_some(file.get(), content)) {
    if (content.size() > limit) {
      errno = EFBIG;
      return std::nullopt;
    }
  }
  if (errno != 0) return std::nullopt;
  return content;
}

void replace_file(const std::string& path, std::string_view content) {
  // Random, because process ids repeat across the hosts that share a volume.
  const std::string draft = path + ".tmp" + std::to_string(std::random_device()());
  Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) throw_system_error("cannot write " + path);
  if (!write_all(file.get(), content) || close(file.release()) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(draft.c_str());
    throw_system_error("cannot write " + path, code);
  }
}

std::optional<std::vector<std::string>> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return std::nullopt;
  std::vector<std::string> names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_regular_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return first == second || fs::equivalent(first, second, ignored);
}

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string parent_folder(std::string_view path) {
  const std::string parent = fs::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

std::string link_target(const std::string& path) {
  std::error_code ignored;
  return fs::read_symlink(path, ignored);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  return error ? path : resolved.string();
}

std::string absolute_path(const std::string& path, const std::string& base) {
  fs::path result;
  for (const fs::path& part : fs::absolute(fs::path(base) / path)) {
    if (!part.empty() && part != ".") result /= part;
  }
  return result;
}

}  // namespace archreg
