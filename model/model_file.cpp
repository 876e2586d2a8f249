#include "model/model_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/problem.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {

ModelFile::ModelFile(std::string path)
    : path_(std::move(path)), descriptor_(open_for_reading(path_)) {
  if (!descriptor_) {
    const int code = errno;
    if (code == EMFILE || code == ENFILE) throw_system_error("cannot open " + path_, code);
    if (code != ENOENT) throw UsageError("cannot read " + path_ + ": " + error_text(code));
    const std::string target = link_target(path_);
    if (target.empty()) throw_incomplete(path_, "is missing", "Download it.");
    throw_incomplete(path_, "is a link to " + target + ", which is missing",
                     "Download it again. If the model was copied or mounted from a hub cache, "
                     "bring its blobs folder too.");
  }
  struct stat status{};
  if (fstat(descriptor_.get(), &status) != 0) throw_system_error("cannot read " + path_);
  if (!S_ISREG(status.st_mode)) throw_invalid(path_, "is not a regular file");
  size_ = status.st_size;
}

std::string ModelFile::read(std::uint64_t offset, std::size_t count) const {
  count = std::min<std::uint64_t>(count, size_ - std::min(offset, size_));
  if (source_ && count > 0) return source_(offset, count);
  std::string bytes(count, '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(
        descriptor_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
    if (got < 0) throw_system_error("cannot read " + path_);
    if (got == 0) throw Error(path_ + " shrank while it was being read");
    done += got;
  }
  return bytes;
}

std::string ModelFile::read_all(std::size_t limit) const {
  if (size_ > limit) throw_over_limit(path_, "a size in bytes", size_, limit);
  return read(0, limit);
}

void ModelFile::reject_stand_in() const {
  if (size_ == 0) throw_incomplete(path_, "is empty");
  const std::string start = read(0, 256);
  reject_pointer_or_page(start, path_);
  if (start.find_first_not_of('\0') == std::string::npos && size_ >= 16) {
    throw_incomplete(path_, "starts with zeros where its header should be",
                     "Let its download finish, or download it again.");
  }
  // Binary formats all have a null byte among the numbers that they start with.
  const auto is_text = [](unsigned char byte) { return std::isprint(byte) || std::isspace(byte); };
  if (size_ > 8 && std::ranges::all_of(start, is_text)) {
    throw_incomplete(path_, fmt::format("holds text, not weights: \"{}\"", trim(start)),
                     "Download the file again, and check the address and your access to it.");
  }
}

void ModelFile::throw_truncated(std::uint64_t least_size) const {
  const bool is_part = contains_any(file_name(path_), {".part1of", "-split-a"});
  throw_incomplete(
      path_, fmt::format("is truncated: it has {} bytes of at least {}", size_, least_size),
      is_part ? "Its name says that it is the first piece of one file: join the pieces with cat."
              : "Resume its download, or download it again; check the free disk space.",
      {{"size", static_cast<std::int64_t>(size_)},
       {"least_size", static_cast<std::int64_t>(least_size)}});
}

void reject_pointer_or_page(std::string_view start, const std::string& path) {
  const std::string text = lower_case(trim(start.substr(0, 256)));
  if (text.starts_with("version https://git-lfs.github.com/spec/")) {
    throw_incomplete(path, "is a Git LFS pointer, not the file that it points to",
                     "Run 'git lfs pull' in its repository, or download the model with 'hf "
                     "download'.");
  }
  const bool is_markup = !contains(text, std::string(1, '\0')) && text.find('<') <= 3;
  if (is_markup && !text.starts_with('{') && contains_any(text, {"<!doctype html", "<html"})) {
    throw_incomplete(path, "is an HTML page, not the file that was meant",
                     "Download it again from its raw address (/resolve/, not /blob/), and log in "
                     "if the model is gated.");
  }
}

void throw_over_limit(const std::string& path, std::string_view what, std::uint64_t found,
                      std::uint64_t limit) {
  throw_invalid(path, fmt::format("has {} of {}, over the limit of {}", what, found, limit),
                "No real model comes near that. Download the file again.",
                {{"limit", static_cast<std::int64_t>(limit)}});
}

void throw_missing_shards(const Strings& paths, std::size_t shard_count) {
  Strings names;
  for (const std::string& path : paths) {
    if (names.size() < 100) names.push_back(file_name(path));
  }
  throw_incomplete(paths.front(),
                   fmt::format("is missing: {} of the model's {} shards are here",
                               shard_count - paths.size(), shard_count),
                   "Run the download again; it fetches only what is missing.",
                   {{"missing", names}});
}

std::optional<ShardName> ShardName::parse(const std::string& path) {
  constexpr std::size_t digits = 5;
  const std::size_t of = path.rfind("-of-");
  const std::size_t dot = path.rfind('.');
  if (of == std::string::npos || dot == std::string::npos || of <= digits || dot < of + 4 ||
      path[of - digits - 1] != '-') {
    return std::nullopt;
  }
  const auto number = parse_number<unsigned>(path.substr(of - digits, digits));
  const auto count = parse_number<std::uint16_t>(path.substr(of + 4, dot - of - 4));
  if (!number || !count) return std::nullopt;
  return ShardName{path.substr(0, of - digits), *number, path.substr(of), *count};
}

std::string ShardName::sibling(unsigned other) const {
  return fmt::format("{}{:05}{}", stem, other, tail);
}

}  // namespace archreg
