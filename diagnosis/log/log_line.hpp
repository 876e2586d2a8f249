#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace archreg {

enum class Level { none, information, warning, error };

// One line as the program wrote it, with what its prefixes said about it.
struct LogLine {
  std::uint64_t number = 0;
  std::string source;  // Lines with equal sources are taken to come from one process.
  Level level = Level::none;
  int times = 0;     // How many of its prefixes are a time in brackets.
  std::string text;  // Its indentation is kept. A JSON record may give several lines in one.
};

// Takes off colours, and the prefixes of container runtimes, kubectl, Compose, the journal, job
// launchers, ranks and loggers, in any order.
LogLine parse_log_line(std::string_view raw, std::uint64_t number);

}  // namespace archreg
