#include "registry/cache/inputs.hpp"

#include <sys/stat.h>

#include <ctime>
#include <thread>

#include "support/files.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

constexpr std::int64_t second = 1'000'000'000;

std::int64_t nanoseconds(const timespec& time) { return time.tv_sec * second + time.tv_nsec; }

std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

bool has_content(const Stamp& stamp) {
  return stamp.kind == Stamp::Kind::file || stamp.kind == Stamp::Kind::folder;
}

// The kernel makes these up on each read, and their times mean nothing.
bool is_generated(const std::string& path) { return starts_with_any(path, {"/proc/", "/sys/"}); }

// Some file systems count whole seconds, or two; the rest count ticks of at most 10 ms.
std::int64_t tick_of(std::int64_t time) { return time % second == 0 ? 2 * second : second / 50; }

std::string listing(const std::string& folder) {
  Strings names = list_folder(folder).value_or(Strings{});
  std::erase(names, "__pycache__");  // Importing writes it.
  return join(names, "/");
}

}  // namespace

Stamp stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return {Stamp::Kind::other};
  return {S_ISDIR(status.st_mode) ? Stamp::Kind::folder : Stamp::Kind::file,
          status.st_dev,
          status.st_ino,
          status.st_size,
          nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::int64_t clock_now() { return read_clock(CLOCK_REALTIME); }

std::int64_t first_file_time_after(std::int64_t moment) {
  // Bounded, in case the clock is set back.
  for (int waits = 0; waits < 100 && read_clock(CLOCK_REALTIME_COARSE) <= moment; ++waits) {
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
  return read_clock(CLOCK_REALTIME_COARSE);
}

Stamp InputReader::remembered_stamp(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = stamps_.try_emplace(path);
  if (is_new) entry->second = stamp_of(path);
  return entry->second;
}

Input InputReader::with_digest(const std::string& path, const Stamp& stamp) {
  Input input{path, stamp, "", true};
  if (!has_content(stamp)) return input;
  if (const std::scoped_lock lock(mutex_); digests_.contains(stamp)) {
    input.digest = digests_[stamp];
    return input;
  }
  // A time in the future comes from a clock that was ahead, as on the host that built an image.
  input.is_settled =
      !is_generated(path) && std::abs(clock_now() - stamp.changed) > tick_of(stamp.changed);
  input.digest = stamp.kind == Stamp::Kind::folder
                     ? hasher_.digest(listing(path))
                     : hasher_.digest_file(path).value_or("unreadable");
  if (input.digest == "unreadable" || stamp_of(path) != stamp) input.is_settled = false;
  if (const std::scoped_lock lock(mutex_); input.is_settled) digests_[stamp] = input.digest;
  return input;
}

Input InputReader::read(const std::string& path) { return with_digest(path, stamp_of(path)); }

bool InputReader::needs_reading(const Input& input) {
  return !input.is_settled || remembered_stamp(input.path) != input.stamp;
}

bool InputReader::is_unchanged(Input& input) {
  if (!needs_reading(input)) return true;
  const Stamp stamp = remembered_stamp(input.path);
  const bool is_resized = stamp.kind == Stamp::Kind::file && stamp.size != input.stamp.size;
  if (stamp.kind != input.stamp.kind || is_resized) return false;
  Input present = with_digest(input.path, stamp);
  if (present.digest != input.digest) return false;
  input = std::move(present);
  return true;
}

bool changed_since(const Input& input, std::int64_t start) {
  if (is_generated(input.path)) return false;
  const auto is_recent = [&](std::int64_t time) {
    const std::int64_t slack = time % second == 0 ? tick_of(time) : 0;
    return time + slack >= start && time <= clock_now() + second;
  };
  struct stat link{};
  return lstat(input.path.c_str(), &link) == 0 && has_content(input.stamp) &&
         (is_recent(nanoseconds(link.st_ctim)) || is_recent(stamp_of(input.path).changed));
}

}  // namespace archreg
