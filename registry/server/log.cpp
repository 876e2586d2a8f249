#include "registry/server/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace archreg {
namespace {
bool logs_json = false;
}

void start_logging(bool as_json) {
  logs_json = as_json;
  spdlog::set_default_logger(spdlog::stderr_logger_mt("archreg"));
  spdlog::set_pattern(as_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                              : "time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v",
                      spdlog::pattern_time_type::utc);
}

void log_event(LogLevel level, std::string_view event, LogFields fields) {
  std::string line;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!line.empty()) line += logs_json ? ',' : ' ';
    line += logs_json ? fmt::format("\"{}\":", name) : fmt::format("{}=", name);
    line += json_text(value);
  };
  add("event", event);
  for (const auto& [name, value] : fields) {
    if (!value.empty()) add(name, value);
  }
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(levels.at(static_cast<std::size_t>(level)), "{}", line);
}

}  // namespace archreg
