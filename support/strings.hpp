#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace archreg {

using Strings = std::vector<std::string>;

// Splits at any of `separators`. Empty pieces are dropped unless asked for.
enum class EmptyPieces { drop, keep };
Strings split(std::string_view text, std::string_view separators,
              EmptyPieces empty = EmptyPieces::drop);
std::string join(const Strings& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

// One word for a shell, quoted if need be, so that a command can be pasted.
std::string shell_word(const std::string& text);

// The last line that is not blank.
std::string_view last_line(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

inline bool has(const Strings& items, std::string_view item) {
  return std::ranges::find(items, item) != items.end();
}

inline void add_once(Strings& items, const std::string& item) {
  if (!has(items, item)) items.push_back(item);
}

// Nothing unless all of `text` is the number.
template <typename Number, typename... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.begin(), end, number, base...);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view first, std::string_view second);

// The candidates that `name` is plausibly a slip for, nearest first. Case and punctuation are
// ignored, so "gptoss" finds "gpt-oss".
Strings near_names(std::string_view name, const Strings& candidates, std::size_t most);

// A null-terminated array for exec, valid as long as `strings` is.
std::vector<char*> c_strings(const Strings& strings);

inline constexpr std::size_t longest_name = 256;

// Whether this can name an architecture or a capability.
bool is_valid_name(std::string_view name);

}  // namespace archreg
