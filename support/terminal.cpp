#include "support/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/printable.hpp"
#include "support/secrets.hpp"

namespace archreg {
namespace {

// One very long cell should not push every other row's columns off the screen.
constexpr std::size_t widest_column = 56;

std::size_t width_of(const Span& span) {
  const std::string shown = printable(span.text);
  // fmt pads by display width, so the padding that it adds tells the width.
  return widest_column - (fmt::formatted_size("{:{}}", shown, widest_column) - shown.size());
}

}  // namespace

Tone tone_of_status(std::string_view status) {
  if (status == "supported") return Tone::good;
  if (status == "failed") return Tone::bad;
  return status == "undetermined" ? Tone::doubtful : Tone::plain;
}

bool is_interactive(int descriptor, const Environment& environment) {
  return isatty(descriptor) == 1 && environment.get("TERM") != "dumb";
}

Terminal::Terminal(int descriptor, const Environment& environment)
    : descriptor_(descriptor),
      has_colour_(is_interactive(descriptor, environment) && environment.get("NO_COLOR").empty()) {}

void Terminal::append(const Span& span) {
  constexpr std::array codes{"", "1", "2", "32", "33", "31"};
  if (has_colour_ && span.tone != Tone::plain && !span.text.empty()) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(span.tone)),
                         printable(span.text));
  } else {
    text_ += printable(span.text);
  }
}

void Terminal::line(const Line& spans) {
  for (const Span& span : spans) append(span);
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Terminal::table(const std::vector<Line>& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const Line& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const Line& row : rows) {
    Line spans{std::string(indent)};
    for (std::size_t i = 0; i < row.size(); ++i) {
      spans.push_back(row[i]);
      if (i + 1 < row.size())
        spans.emplace_back(std::string(widths[i] - width_of(row[i]) + 2, ' '));
    }
    line(spans);
  }
}

void Terminal::flush() {
  if (!write_all(descriptor_, std::exchange(text_, {})))
    throw_system_error("cannot write the output");
}

void print_notice(std::string_view message) {
  write_all(
      STDERR_FILENO,
      "archreg: " + printable(Secrets(Environment::of_user()).masked(std::string(message))) + "\n");
}

std::string plain_text(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return json_text(value);
  Strings items;
  for (const Json& item : value)
    items.push_back(item.is_string() ? item.get<std::string>() : json_text(item));
  return join(items, ", ");
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(std::string(key));
  return found != object.end() ? *found : null;
}

std::string member_text(const Json& object, std::string_view key) {
  return plain_text(member(object, key));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace archreg
