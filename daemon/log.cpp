#include "daemon/log.hpp"

#include <fmt/chrono.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <mutex>
#include <nlohmann/json.hpp>

#include "registry/cache/inputs.hpp"
#include "support/json.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_backlog = 1 << 20;

struct Log {
  std::mutex mutex;
  bool is_json = false;
  std::string backlog;  // What stderr has had no room for.
  std::size_t dropped_events = 0;
} daemon_log;

std::string log_line(LogLevel level, std::string_view event, LogFields fields) {
  const bool is_json = daemon_log.is_json;
  const std::string time = utc_time_text(clock_now());
  const char* name = std::array{"info", "warning", "error"}.at(static_cast<std::size_t>(level));
  std::string line = is_json ? fmt::format(R"({{"time":"{}","level":"{}")", time, name)
                             : fmt::format("time={} level={}", time, name);
  const auto add = [&](std::string_view key, std::string_view value) {
    line += is_json ? fmt::format(",\"{}\":", key) : fmt::format(" {}=", key);
    line += json_text(value);
  };
  add("event", event);
  for (const auto& [key, value] : fields) {
    if (!value.empty()) add(key, value);
  }
  return line + (is_json ? "}\n" : "\n");
}

// Others share stderr, so it cannot be made non-blocking. One that polls as ready takes PIPE_BUF.
void write_backlog(int patience_ms) {
  std::string& backlog = daemon_log.backlog;
  pollfd output{STDERR_FILENO, POLLOUT};
  while (!backlog.empty() && poll(&output, 1, patience_ms) > 0) {
    const ssize_t count =
        write(output.fd, backlog.data(), std::min<std::size_t>(backlog.size(), PIPE_BUF));
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
    backlog.erase(0, count < 0 ? backlog.size() : count);
    if (backlog.empty() && daemon_log.dropped_events > 0) {
      backlog = log_line(
          LogLevel::warning, "the log was not read",
          {{"dropped_events", std::to_string(std::exchange(daemon_log.dropped_events, 0))}});
    }
  }
}

}  // namespace

std::string utc_time_text(std::int64_t nanoseconds) {
  const std::int64_t milliseconds = nanoseconds / 1'000'000;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
}

void start_logging(bool as_json) { daemon_log.is_json = as_json; }

void log_event(LogLevel level, std::string_view event, LogFields fields) {
  const std::string line = log_line(level, event, fields);
  const std::scoped_lock lock(daemon_log.mutex);
  if (daemon_log.backlog.size() < largest_backlog) {
    daemon_log.backlog += line;
  } else {
    ++daemon_log.dropped_events;
  }
  write_backlog(0);
}

void flush_log(int patience_ms) {
  const std::scoped_lock lock(daemon_log.mutex);
  write_backlog(patience_ms);
}

}  // namespace archreg
