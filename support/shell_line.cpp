#include "support/shell_line.hpp"

#include <fmt/format.h>

#include <utility>

#include "support/printable.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

// `text` stands between single quotes, which are closed around each character that is escaped.
std::string with_escapes(const std::string& text, bool (*needs_escape)(const std::string&)) {
  const auto continues = [](char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
  };
  std::string escaped;
  for (auto start = text.begin(); start != text.end();) {
    const bool is_ascii = static_cast<unsigned char>(*start) < 0x80;
    const auto end = is_ascii ? start + 1 : std::find_if_not(start + 1, text.end(), continues);
    const std::string character(std::exchange(start, end), end);
    if (!needs_escape(character)) {
      escaped += character;
      continue;
    }
    escaped += "'$'";
    for (const unsigned char byte : character) escaped += fmt::format("\\x{:02x}", byte);
    escaped += "''";
  }
  return escaped;
}

}  // namespace

std::string exact_shell_word(const std::string& text) {
  // After a dash, an "=" makes no assignment.
  const std::string plain = text.starts_with('-') ? replace_all(text, "=", "") : text;
  if (shell_word(plain) == plain) return text;
  const auto is_broken = [](const std::string& each) {
    return contains(printable(each), "\ufffd");
  };
  return "'" + with_escapes(replace_all(text, "'", "'\\''"), is_broken) + "'";
}

std::string pasteable_line(const std::string& line) {
  return with_escapes(line, [](const std::string& each) { return printable(each) != each; });
}

}  // namespace archreg
