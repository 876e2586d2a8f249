#include "support/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

// Behind such a name may be a log that the shell has opened, and that must only be added to.
std::optional<int> own_descriptor(const std::string& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (!starts_with_any(path, {"/dev/fd/", "/proc/self/fd/"})) return std::nullopt;
  return parse_number<int>(file_name(path));
}

bool is_replaceable(const std::string& path, const OutputKind& kind) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return true;
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return !S_ISBLK(status.st_mode);
  std::string start(512, '\0');
  const ssize_t count = read(open_for_reading(path).get(), start.data(), start.size());
  start.resize(std::max<ssize_t>(count, 0));
  return start.starts_with(kind.opening) && contains(start, kind.mark);
}

std::optional<std::size_t> size_if_regular(const Descriptor& file) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, const OutputKind& kind)
    : action_(fmt::format("cannot write the {} {}", kind.noun, path)) {
  if (path.empty()) return;
  const auto own = own_descriptor(path);
  if (!own && !is_replaceable(path, kind)) {
    throw UsageError(
        fmt::format("{}: {} exists and is no {}; name another file", kind.option, path, kind.noun));
  }
  file_ = Descriptor(own ? fcntl(*own, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                         : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file_) throw UsageError(action_ + ": " + error_text(errno));
}

void OutputFile::write(std::string_view text) const {
  if (file_ && !write_all(file_.get(), text)) throw_system_error(action_);
}

void OutputFile::write_draft(std::string_view text) {
  if (size_if_regular(file_) == 0 && write_all(file_.get(), text)) draft_bytes_ = text.size();
}

// A file that has grown meanwhile has another writer, whose lines must stay.
void OutputFile::withdraw_draft() {
  const std::size_t bytes = std::exchange(draft_bytes_, 0);
  if (bytes > 0 && size_if_regular(file_) == bytes && ftruncate(file_.get(), 0) == 0) {
    lseek(file_.get(), 0, SEEK_SET);
  }
}

// The file is never empty meanwhile, in case this process is killed.
void OutputFile::revise_or_warn(std::string_view text) {
  const bool is_in_place = can_be_revised();
  const std::size_t before = std::exchange(revised_bytes_, text.size());
  if (before == 0 || !is_in_place) return write_or_warn(text);
  const bool appends = (fcntl(file_.get(), F_GETFL) & O_APPEND) != 0;
  if (appends && ftruncate(file_.get(), 0) != 0) return write_or_warn(text);
  lseek(file_.get(), 0, SEEK_SET);
  // A shorter text is padded, so that the file is whole at each moment.
  write_or_warn(std::string(text) + std::string(before - std::min(before, text.size()), ' '));
  if (ftruncate(file_.get(), static_cast<off_t>(text.size())) == 0) lseek(file_.get(), 0, SEEK_END);
}

bool OutputFile::can_be_revised() const { return size_if_regular(file_) == revised_bytes_; }

void OutputFile::write_or_warn(std::string_view text) const {
  try {
    write(text);
  } catch (const Error& error) {
    print_notice(std::string("warning: ") + error.what());
  }
}

}  // namespace archreg
