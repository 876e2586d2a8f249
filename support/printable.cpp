#include "support/printable.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/json.hpp"
#include "support/strings.hpp"

namespace archreg {

std::string printable(std::string_view bytes) {
  // fmt 9 lets some bad bytes through, so JSON's encoder replaces them first.
  const std::string quoted = fmt::format("{:?}", Json::parse(json_text(bytes)).get<std::string>());
  // Quotes and backslashes stay as they are, so that a command can be pasted.
  return replace_all(replace_all(quoted.substr(1, quoted.size() - 2), "\\\"", "\""), "\\\\", "\\");
}

std::string as_markup(std::string text) {
  text = replace_all(replace_all(std::move(text), "&", "&amp;"), "\"", "&quot;");
  return replace_all(replace_all(std::move(text), "<", "&lt;"), ">", "&gt;");
}

}  // namespace archreg
