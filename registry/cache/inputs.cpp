#include "registry/cache/inputs.hpp"

#include <sys/stat.h>

#include <climits>
#include <ctime>
#include <thread>

#include "support/files.hpp"
#include "support/host.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

constexpr std::size_t many_inputs = 1000;

unsigned threads_for(std::size_t inputs) {
  return inputs < many_inputs ? 1 : std::min(usable_cores(), 8U);
}

std::int64_t nanoseconds(const timespec& time) { return time.tv_sec * one_second + time.tv_nsec; }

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
std::int64_t tick_of(std::int64_t time) {
  return time % one_second == 0 ? 2 * one_second : one_second / 50;
}

constexpr const char* bytecode_folder = "__pycache__";  // Importing writes it.

Strings names_in(const std::string& folder) {
  Strings names = list_folder(folder).value_or(Strings{});
  std::erase(names, bytecode_folder);
  return names;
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
                     ? hasher_.digest(join(names_in(path), "/"))
                     : hasher_.digest_file(path).value_or("unreadable");
  if (input.digest == "unreadable" || stamp_of(path) != stamp) input.is_settled = false;
  if (const std::scoped_lock lock(mutex_); input.is_settled) digests_[stamp] = input.digest;
  return input;
}

Input InputReader::read(const std::string& path) { return with_digest(path, stamp_of(path)); }

std::vector<Input> InputReader::read_all(const Strings& paths) {
  std::vector<Input> inputs(paths.size());
  for_each_in_parallel(paths.size(), threads_for(paths.size()),
                       [&](std::size_t index) { inputs[index] = read(paths[index]); });
  return inputs;
}

void InputReader::reuse_digests(const std::vector<Input>& inputs) {
  const std::scoped_lock lock(mutex_);
  for (const Input& input : inputs) {
    if (input.is_settled && has_content(input.stamp)) digests_.emplace(input.stamp, input.digest);
  }
}

std::vector<Input*> InputReader::in_need_of_reading(std::vector<Input>& inputs) {
  // Small plugins share most of their inputs. An engine's are its own, and not worth remembering.
  const bool are_shared = inputs.size() < many_inputs;
  std::vector<char> is_the_same(inputs.size());
  for_each_in_parallel(inputs.size(), threads_for(inputs.size()), [&](std::size_t index) {
    const Input& input = inputs[index];
    is_the_same[index] = static_cast<char>(
        input.is_settled &&
        input.stamp == (are_shared ? remembered_stamp(input.path) : stamp_of(input.path)));
  });
  std::vector<Input*> doubtful;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (is_the_same[index] == 0) doubtful.push_back(&inputs[index]);
  }
  return doubtful;
}

bool InputReader::is_unchanged(Input& input) {
  const Stamp stamp = remembered_stamp(input.path);
  if (input.is_settled && stamp == input.stamp) return true;
  const bool is_resized = stamp.kind == Stamp::Kind::file && stamp.size != input.stamp.size;
  if (stamp.kind != input.stamp.kind || is_resized) return false;
  Input present = with_digest(input.path, stamp);
  if (present.digest != input.digest) return false;
  input = std::move(present);
  return true;
}

bool ChangeDetector::is_recent(std::int64_t time) const {
  const std::int64_t slack = time % one_second == 0 ? tick_of(time) : 0;
  return time + slack >= start_ && time <= clock_now() + one_second;
}

bool ChangeDetector::is_touched(const std::string& path) const {
  struct stat link{};
  return lstat(path.c_str(), &link) == 0 &&
         (is_recent(nanoseconds(link.st_ctim)) ||
          (S_ISLNK(link.st_mode) && is_recent(stamp_of(path).changed)));
}

// A path leads elsewhere than it did if any link on the way was replaced, or any folder on the way
// was moved into place. The files at its end may well be old.
bool ChangeDetector::is_redirected(const std::string& path) {
  const std::string parent = parent_folder(path);
  // The entry is made before the links are followed, so that a loop of them comes to an end.
  const auto [known, is_new] = redirected_.try_emplace(path, false);
  if (!is_new || parent == path || path.size() > PATH_MAX) return known->second;
  bool redirected = is_redirected(parent);
  if (struct stat status{}; !redirected && lstat(path.c_str(), &status) == 0) {
    const bool has_new_status = is_recent(nanoseconds(status.st_ctim));
    if (S_ISLNK(status.st_mode)) {
      redirected =
          has_new_status || is_redirected(absolute_path(link_target(path), real_path(parent)));
    } else if (S_ISDIR(status.st_mode)) {
      // Moving a folder modifies its parent, and not itself. Writing into it does the opposite.
      redirected = has_new_status && !is_recent(nanoseconds(status.st_mtim)) &&
                   is_recent(stamp_of(parent).modified);
    }
  }
  return known->second = redirected;
}

bool ChangeDetector::has_changed(const Input& input) {
  if (is_generated(input.path)) return false;
  if (is_redirected(input.path)) return true;
  if (!has_content(input.stamp) || !is_touched(input.path)) return false;
  if (input.stamp.kind == Stamp::Kind::file || !is_touched(input.path + "/" + bytecode_folder))
    return true;
  return std::ranges::any_of(names_in(input.path), [&](const std::string& name) {
    const std::string path = input.path + "/" + name;
    return is_touched(path) && !is_touched(path + "/" + bytecode_folder);
  });
}

}  // namespace archreg
