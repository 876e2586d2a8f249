#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace archreg {

enum class LogLevel { info, warning, error };
using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// The daemon's log goes to stderr, one event a line: as JSON, or else as key="value" pairs.
void start_logging(bool as_json);
void log_event(LogLevel level, std::string_view event, LogFields fields = {});

// Logging never waits for a reader. This writes what is left over, for as long as one takes it.
void flush_log(int patience_ms);

std::string utc_time_text(std::int64_t nanoseconds);  // As in RFC 3339, to the millisecond.

}  // namespace archreg
