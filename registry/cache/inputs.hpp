#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "hashing/hasher.hpp"
#include "support/strings.hpp"

namespace archreg {

// What stat says. Equal stamps spare reading the file; different ones prove nothing.
struct Stamp {
  enum class Kind { absent, file, folder, other };
  Kind kind = Kind::absent;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified = 0;  // Nanoseconds since the epoch.
  std::int64_t changed = 0;

  auto operator<=>(const Stamp&) const = default;
};
Stamp stamp_of(const std::string& path);

// One path that an answer depends on, as it was.
struct Input {
  std::string path;
  Stamp stamp;
  std::string digest;       // Of a file's bytes or a folder's names.
  bool is_settled = false;  // False if it could change again and keep this stamp.
};

inline constexpr std::int64_t one_second = 1'000'000'000;

// Nanoseconds since the epoch.
std::int64_t clock_now();

// Waits out the tick of the file system's clock that `moment` fell in, and returns a time that
// divides changes made before `moment` from changes made after this call.
std::int64_t first_file_time_after(std::int64_t moment);

// Looks at the file system for one pass over the plugins, which share most of their inputs.
// Thread-safe.
class InputReader {
 public:
  explicit InputReader(const Hasher& hasher) : hasher_(hasher) {}

  std::int64_t began() const { return began_; }

  Input read(const std::string& path);  // As it is now.
  std::vector<Input> read_all(const Strings& paths);

  // Spares reading whichever of these still have their stamps.
  void reuse_digests(const std::vector<Input>& inputs);

  // Whether the content was the same when this pass first looked. If so, the stamp is renewed.
  bool is_unchanged(Input& input);

  // Those of which only a look at the content can tell.
  std::vector<Input*> in_need_of_reading(std::vector<Input>& inputs);

 private:
  Stamp remembered_stamp(const std::string& path);
  Input with_digest(const std::string& path, const Stamp& stamp);

  const Hasher& hasher_;
  std::int64_t began_ = clock_now();
  std::mutex mutex_;
  std::unordered_map<std::string, Stamp> stamps_;
  std::map<Stamp, std::string> digests_;
};

// Tells whether an input may have changed between `start` and now. An inspection that ran in that
// time may have seen either version, so its result is not stored.
class ChangeDetector {
 public:
  explicit ChangeDetector(std::int64_t start) : start_(start) {}
  bool has_changed(const Input& input);

 private:
  bool is_recent(std::int64_t time) const;
  bool is_touched(const std::string& path) const;
  bool is_redirected(const std::string& path);

  std::int64_t start_;
  std::map<std::string, bool> redirected_;
};

}  // namespace archreg
