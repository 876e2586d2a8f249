#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

namespace archreg {

enum class LogLevel { info, warning, error };
using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// The daemon's log goes to stderr, one event a line: as JSON, or else as key="value" pairs.
void start_logging(bool as_json);
void log_event(LogLevel level, std::string_view event, LogFields fields = {});

}  // namespace archreg
