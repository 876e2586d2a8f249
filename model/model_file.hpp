#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"
#include "support/strings.hpp"

namespace archreg {

// One of a model's files, read by offset so that tensor data is never touched.
class ModelFile {
 public:
  // Throws ModelProblem if it is missing or no regular file, and UsageError if it is unreadable.
  explicit ModelFile(std::string path);

  // A file that is elsewhere. `source` is asked only for bytes that the file has, and gives them
  // all.
  using Source = std::function<std::string(std::uint64_t offset, std::size_t count)>;
  ModelFile(std::string path, std::uint64_t size, Source source)
      : path_(std::move(path)), size_(size), source_(std::move(source)) {}

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  bool is_elsewhere() const { return source_ != nullptr; }

  // Shorter than `count` only at the end of the file.
  std::string read(std::uint64_t offset, std::size_t count) const;
  std::string read_all(std::size_t limit) const;

  // Throws ModelProblem if it holds what failed downloads leave in the place of binary data.
  void reject_stand_in() const;

  [[noreturn]] void throw_truncated(std::uint64_t least_size) const;

 private:
  std::string path_;
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
  Source source_;
};

// Throws ModelProblem if `start` begins a Git LFS pointer or a web page.
void reject_pointer_or_page(std::string_view start, const std::string& path);

[[noreturn]] void throw_over_limit(const std::string& path, std::string_view what,
                                   std::uint64_t found, std::uint64_t limit);

[[noreturn]] void throw_missing_shards(const Strings& paths, std::size_t shard_count);

// "STEM-00002-of-00005.EXTENSION"
struct ShardName {
  std::string stem;
  unsigned number = 0;
  std::string tail;  // From "-of-".
  unsigned count = 0;

  static std::optional<ShardName> parse(const std::string& path);
  std::string sibling(unsigned other) const;
};

}  // namespace archreg
