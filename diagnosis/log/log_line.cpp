#include "diagnosis/log/log_line.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "support/json.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

constexpr std::size_t longest_source = 200;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::string without_colours(std::string_view raw) {
  std::string text;
  for (auto at = raw.find('\x1b'); at != std::string_view::npos; at = raw.find('\x1b')) {
    text += raw.substr(0, at);
    const std::size_t end = raw.find_first_not_of("0123456789;?", at + 2);
    raw.remove_prefix(end == std::string_view::npos ? raw.size() : end + 1);
  }
  return text += raw;
}

Level level_named(std::string_view word) {
  if (word.empty() || word[0] < 'C' || word[0] > 'W') return Level::none;
  if (word == "INFO" || word == "DEBUG" || word == "TRACE") return Level::information;
  if (word == "WARNING" || word == "WARN") return Level::warning;
  return word == "ERROR" || word == "CRITICAL" || word == "FATAL" ? Level::error : Level::none;
}

Level level_lettered(char letter) {
  if (letter == 'I' || letter == 'D') return Level::information;
  if (letter == 'W') return Level::warning;
  return letter == 'E' || letter == 'F' ? Level::error : Level::none;
}

bool is_time(std::string_view word) {
  if (word.size() < 5 || !is_digit(word[0])) return false;
  bool has_separator = false;
  for (const char letter : word) {
    if (is_digit(letter)) continue;
    if (std::string_view("-:.,/+TZ").find(letter) == std::string_view::npos) return false;
    has_separator = true;
  }
  return has_separator;
}

bool is_date_word(std::string_view word) {
  constexpr std::string_view words =
      "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun UTC";
  return word.size() == 3 && word[0] <= 'Z' && contains(words, word);
}

// "core.py:123"
bool is_code_place(std::string_view word) {
  return !word.empty() && is_digit(word.back()) && contains(word, ".") && contains(word, ":");
}

class PrefixReader {
 public:
  PrefixReader(std::string_view text, LogLine& line) : rest_(text), line_(line) {}

  std::string_view take_all() {
    do {
      while (!rest_.empty() && (take_brackets() || take_process() || take_word())) {
      }
    } while (line_.level == Level::none && take_unknown_prefix());
    return rest_;
  }

 private:
  static std::string_view first_word(std::string_view text) {
    return text.substr(0, text.find_first_of(" \t"));
  }

  // One space goes with a prefix, and any more are the line's indentation.
  bool skip(std::size_t length) {
    rest_.remove_prefix(std::min(length, rest_.size()));
    if (rest_.starts_with(' ') || rest_.starts_with('\t')) rest_.remove_prefix(1);
    return true;
  }

  bool take_source(std::string_view name, std::size_t length) {
    if (line_.source.size() < longest_source)
      line_.source.append(name.substr(0, longest_source)).push_back(' ');
    return skip(length);
  }

  // The innermost prefix is the program's own, so its level counts.
  bool take_level(Level level, std::size_t length) {
    line_.level = level;
    return skip(length);
  }

  // "[rank0]:", "[pod/name/server]", "[core.py:12]", "[ERROR]", "[W1227 10:00:00 x.cpp:1]", a time
  bool take_brackets() {
    const std::size_t end = rest_[0] == '[' ? rest_.substr(0, 200).find(']') : 0;
    if (end == 0 || end == std::string_view::npos) return false;
    const std::string_view inside = trim(rest_.substr(1, end - 1));
    std::size_t length = end + 1;
    for (const std::string_view tag : {"<stdout>", "<stderr>", ":"}) {  // mpirun adds the stream.
      if (rest_.substr(length).starts_with(tag)) length += tag.size();
    }
    if (inside.empty() || inside.starts_with("Errno")) return false;
    const Level named = level_named(inside.substr(0, inside.find_first_of(" |")));
    if (named != Level::none) return take_level(named, length);
    const Level lettered = level_lettered(inside[0]);
    if (lettered != Level::none && contains(inside, " ") &&
        (is_digit(inside[1]) || inside[1] == ' ')) {
      return take_level(lettered, length);
    }
    if (is_time(first_word(inside)) || is_date_word(first_word(inside))) {
      const std::string_view last = inside.substr(inside.rfind(' ') + 1);
      has_time_ = true;
      ++line_.times;
      return is_digit(last[0]) ? skip(length) : take_source(last, length);
    }
    if (contains(inside, " ")) return false;
    return is_code_place(inside) ? skip(length) : take_source(inside, length);
  }

  // Whatever stands before a logger's own "INFO 01-02" or "ERROR:" is a prefix, of whichever tool.
  bool take_unknown_prefix() {
    if (starts_with_any(rest_, {"{", "\"", "    "})) return false;
    const std::string_view start = rest_.substr(0, 120);
    for (auto at = start.find_first_of(" \t:", 1); at != std::string_view::npos;
         at = start.find_first_of(" \t:", at + 1)) {
      const std::string_view text = rest_.substr(at + 1);
      const std::string_view word = first_word(text);
      const bool has_level =
          level_named(word.substr(0, word.find(':'))) != Level::none &&
          (word.ends_with(':') || is_time(first_word(trim(text.substr(word.size())))));
      const bool has_process = word.starts_with('(') && contains(text.substr(0, 40), " pid=");
      if (contains(start.substr(0, at), "{\"")) break;
      if (!has_level && !has_process) continue;
      for (const std::string& name : split(start.substr(0, at), " \t")) {
        if (!is_time(name)) take_source(name, 0);
      }
      rest_ = text;
      return true;
    }
    return false;
  }

  // "(Worker pid=12)"
  bool take_process() {
    const std::size_t end = rest_[0] == '(' ? rest_.substr(0, 120).find(')') : 0;
    if (end == std::string_view::npos || !contains(rest_.substr(0, end), "pid=")) return false;
    return take_source(rest_.substr(1, end - 1), end + 1);
  }

  bool take_word() {
    // srun pads its ranks.
    const std::string_view padded = first_word(rest_.substr(rest_.starts_with("  ") ? 2 : 1));
    if (rest_[0] == ' ' && padded.ends_with(':') &&
        parse_number<int>(padded.substr(0, padded.size() - 1))) {
      return take_source(padded, padded.end() - rest_.begin());
    }
    const std::string_view word = first_word(rest_);
    if (word.empty()) return false;
    const std::string_view after = rest_.substr(word.size());
    const std::size_t next_at = std::min(after.find_first_not_of(' '), after.size());
    const std::string_view next = first_word(after.substr(next_at));
    const std::size_t through_next = word.size() + next_at + next.size();
    if (is_time(word)) return has_time_ = skip(word.size());
    if (is_date_word(word) && !next.empty() && (is_digit(next[0]) || has_time_)) {
      return skip(next.size() <= 2 ? through_next : word.size());
    }
    if (take_level_word(word, next)) return true;
    if (word == "-" || word == "|") return has_time_ && skip(1);
    if (next == "|" && !word.ends_with(':')) return take_source(word, through_next);  // Compose
    if (word.size() <= 5 && is_digit(word[0]) && word.ends_with(':')) {               // srun
      return take_source(word, word.size());
    }
    if (!has_time_) return false;
    if ((word == "stdout" || word == "stderr") && (next == "F" || next == "P")) {
      return take_source(word, through_next);
    }
    if (line_.level == Level::none && next.ends_with("]:") && is_digit(next.end()[-3])) {
      has_time_ = false;
      return take_source(next, through_next);  // The journal's "host unit[12]:"
    }
    // The end of glog's prefix is "12 file.py:34]", and Python's loggers write "name - ERROR -".
    if (next.ends_with(']') && is_code_place(next.substr(0, next.size() - 1)) && next[0] != '[') {
      return skip(through_next);
    }
    if (word.ends_with(']') && is_code_place(word.substr(0, word.size() - 1))) {
      return skip(word.size());
    }
    const bool is_logger =
        next == "-" && level_named(first_word(trim(rest_.substr(through_next)))) != Level::none;
    return is_logger && skip(through_next);
  }

  // "ERROR", "ERROR:", "ERROR:root:", glog's "E1227", and a bare "E" after a time
  bool take_level_word(std::string_view word, std::string_view next) {
    const std::size_t colon = word.find(':');
    if (const Level named = level_named(word.substr(0, colon)); named != Level::none) {
      const std::size_t second = colon < word.size() ? word.find(':', colon + 1) : colon;
      if (second != std::string_view::npos) return take_level(named, second + 1);
      return take_level(named, colon < word.size() ? colon + 1 : word.size());
    }
    const bool is_glog = word.size() >= 5 && is_digit(word[1]) && is_time(next);
    const Level lettered = level_lettered(word[0]);
    return lettered != Level::none && (is_glog || (word.size() == 1 && has_time_)) &&
           take_level(lettered, word.size());
  }

  std::string_view rest_;
  LogLine& line_;
  bool has_time_ = false;
};

// Docker's log files, the journal's JSON and structured loggers wrap each line in an object.
bool unwrap_record(std::string& text, LogLine& line) {
  const auto record = text.starts_with("{\"") ? parse_json(text) : std::nullopt;
  if (!record) return false;
  const auto first_of = [&](std::initializer_list<const char*> keys) -> std::string {
    for (const char* key : keys) {
      const auto found = record->find(key);
      if (found != record->end() && found->is_string()) return found->get<std::string>();
    }
    return {};
  };
  text = first_of({"log", "MESSAGE", "message", "msg", "textPayload"});
  if (const std::string trace = first_of({"exc_info", "exception"}); !trace.empty()) {
    text += "\n" + trace;
  }
  text.erase(text.find_last_not_of("\r\n") + 1);
  line.level = level_named(upper_case(first_of({"level", "levelname"})));
  if (const std::string stream = first_of({"stream"}); !stream.empty())
    line.source += stream.substr(0, longest_source) + " ";
  return true;
}

}  // namespace

LogLine parse_log_line(std::string_view raw, std::uint64_t number) {
  LogLine line{.number = number};
  line.text = without_colours(without_byte_order_mark(raw));
  for (int depth = 0; depth < 3; ++depth) {
    const std::string_view rest = PrefixReader(line.text, line).take_all();
    line.text.erase(0, line.text.size() - rest.size());
    if (!unwrap_record(line.text, line)) break;
    line.text = without_colours(line.text);
  }
  return line;
}

}  // namespace archreg
