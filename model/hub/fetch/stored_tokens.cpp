// Boost's reader of INI files ends a section's name at its first "]", and these are free text. So
// to write the file back through it could rename a user's other logins.

#include "model/hub/fetch/stored_tokens.hpp"

#include <fmt/format.h>

namespace archreg {

StoredTokens::StoredTokens(const std::string& text) {
  std::string section;
  for (const std::string& whole : split(text, "\n", EmptyPieces::keep)) {
    const std::string_view line = trim(whole);
    const bool is_title = line.starts_with('[') && line.ends_with(']');
    if (is_title) section = line.substr(1, line.size() - 2);
    Line& kept = lines_.emplace_back(Line{whole, section});
    if (const std::size_t equals = line.find('='); !is_title && equals != std::string::npos) {
      kept.key = trim(line.substr(0, equals));
      kept.value = trim(line.substr(equals + 1));
    }
  }
}

StoredTokens::Fields StoredTokens::fields_of(const std::string& name) const {
  Fields fields;
  for (const Line& line : lines_) {
    if (line.section == name && !line.key.empty()) fields[line.key] = line.value;
  }
  return fields;
}

std::string StoredTokens::name_of(const std::string& token) const {
  const auto found = std::ranges::find_if(
      lines_, [&](const Line& line) { return line.key == "hf_token" && line.value == token; });
  return found != lines_.end() ? found->section : "";
}

std::string StoredTokens::text_with(const std::string& name, const Fields& fields) const {
  Strings lines;
  for (const Line& line : lines_) {
    if (line.section != name || line.key.empty()) {
      lines.push_back(line.text);
    } else if (line.key == "hf_token") {
      for (const auto& [key, value] : fields) lines.push_back(fmt::format("{} = {}", key, value));
    }
  }
  return join(lines, "\n");
}

}  // namespace archreg
