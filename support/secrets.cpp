#include "support/secrets.hpp"

#include <array>

#include "support/secret_forms.hpp"

namespace archreg {
namespace {

bool is_plain(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

bool is_number(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

// JSON, URLs, HTML and shells each have their ways to escape a byte, and all leave letters and
// digits alone. This gives the length of the escape that starts `text`, or 0 if none does.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\\u")) return 6;
  if (text.starts_with("\\x")) return 4;
  if (text.starts_with('\\')) return 2;
  if (text.starts_with('%')) return 3;
  if (const std::size_t end = text.substr(0, 8).find(';'); text.starts_with('&') && end < 8) {
    return end + 1;
  }
  return text.starts_with('+') ? 1 : 0;
}

std::size_t plain_length(std::string_view text) {
  return std::ranges::find_if_not(text, is_plain) - text.begin();
}

// How many bytes at the start of `text` spell `value`, with its other bytes escaped or not.
std::size_t spelling_length(std::string_view text, std::string_view value) {
  std::size_t length = 0;
  while (!value.empty()) {
    const std::string_view rest = text.substr(std::min(length, text.size()));
    if (rest.empty()) return 0;
    if (is_plain(value[0])) {
      if (rest[0] != value[0]) return 0;
      ++length;
    } else if (rest[0] == value[0] && !rest.starts_with("\\\\") && !rest.starts_with("%25") &&
               !rest.starts_with("&amp;")) {
      ++length;
    } else if (const std::size_t escape = escape_length(rest); escape > 0) {
      length += escape;
      // One \u escape stands for a whole character, or for half of one that takes four bytes.
      const auto lead = static_cast<unsigned char>(value[0]);
      if (rest.starts_with("\\u") && lead >= 0xc0) {
        value.remove_prefix(std::min<std::size_t>(lead >= 0xf0   ? 3
                                                  : lead >= 0xe0 ? 2
                                                                 : 1,
                                                  value.size() - 1));
        length += lead >= 0xf0 ? escape : 0;
      }
    } else {
      return 0;
    }
    value.remove_prefix(1);
  }
  return std::min(length, text.size());
}

std::string without_value(std::string text, const std::string& value) {
  text = replace_all(std::move(text), value, mask_text);
  if (plain_length(value) == value.size()) return text;
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = spelling_length(std::string_view(text).substr(at), value);
    result += length > 0 ? mask_text : std::string_view(&text[at], 1);
    at += std::max<std::size_t>(length, 1);
  }
  return result;
}

constexpr std::size_t shortest_part = 4;

void mask_start_of_value(std::string& text, std::size_t end, std::string_view value) {
  for (std::size_t length = std::min(value.size(), end); length >= shortest_part; --length) {
    if (text.compare(end - length, length, value, 0, length) != 0) continue;
    text.replace(end - length, length, mask_text);
    return;
  }
}

// A Python worker cuts a fork's output and a very long message before archreg sees them.
void mask_cut_value(std::string& text, std::string_view value) {
  constexpr std::string_view marker = " bytes omitted]\n";
  constexpr std::size_t shortest_cut_text = 2000;
  if (text.size() < shortest_cut_text) return;
  mask_start_of_value(text, text.size(), value);
  const std::size_t at = text.find(marker);
  if (at == std::string::npos) return;
  for (std::string_view rest = value; rest.size() >= shortest_part; rest.remove_prefix(1)) {
    if (text.compare(at + marker.size(), rest.size(), rest) != 0) continue;
    text.replace(at + marker.size(), rest.size(), mask_text);
    break;
  }
  mask_start_of_value(text, std::min(text.rfind("\n[", at), at), value);
}

}  // namespace

bool Secrets::is_secret_name(std::string_view variable) {
  constexpr std::array endings{"TOKEN", "SECRET",     "PASSWORD",   "PASSWD", "PASS",
                               "KEY",   "CREDENTIAL", "PASSPHRASE", "COOKIE", "AUTH"};
  const Strings words = split(upper_case(variable), "_-.0123456789");
  if (words.empty() || has({"FILE", "PATH", "DIR", "SOCK"}, words.back())) return false;
  if (has(words, "PAT") || (words.size() > 1 && has({"PWD", "PW"}, words.back()))) return true;
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word != "TIKTOKEN" && word != "BYPASS" &&
           std::ranges::any_of(endings, [&](const char* end) {
             return word.ends_with(end) || word.ends_with(std::string(end) + "S");
           });
  });
}

void Secrets::learn_value(std::string_view value) {
  // Each line of a key and each item of a list may be printed by itself.
  Strings parts = split(value, ",\r\n");
  parts.emplace_back(value);
  for (const std::string& part : parts) {
    if (trim(part).size() >= shortest_secret) add_once(values_, std::string(trim(part)));
  }
  std::ranges::sort(values_, std::greater(), &std::string::size);
}

void Secrets::learn(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    if (value.size() < shortest_secret || !is_secret_name(name)) continue;
    const bool counts_tokens =
        is_number(value) && contains_any(upper_case(name), {"TOKENS", "TOKEN_"});
    if (!counts_tokens) learn_value(value);
  }
}

void Secrets::learn_arguments(const Strings& arguments) {
  std::string label;  // The option whose value the next word may be.
  for (const std::string& word : arguments) {
    const bool is_value = !label.empty() && !is_option_name(word);
    const std::string name = word.substr(0, word.find('='));
    // Python's argparse takes the start of an option for all of it, and prints a misspelt one.
    constexpr std::string_view key_option = "--api-key";
    const bool is_like_key =
        (name.starts_with("--api-k") && key_option.starts_with(name)) ||
        (name.size() <= key_option.size() + 2 && edit_distance(name, key_option) <= 2);
    const bool is_label = is_like_key || labels_a_secret(name);
    const std::string value = is_value ? word : word.substr(std::min(name.size() + 1, word.size()));
    if ((is_value || is_label) && !is_path(value)) learn_value(value);
    if (is_value && takes_several_secrets(label)) continue;
    label = !is_value && is_label && name == word && word.starts_with('-') ? word : "";
    if (is_like_key && !label.empty()) label = key_option;
  }
}

std::string Secrets::masked(std::string text) const {
  for (const std::string& value : values_) text = without_value(std::move(text), value);
  for (const std::string& value : values_) mask_cut_value(text, value);
  mask_secret_forms(text);
  return text;
}

std::string Secrets::masked_start(std::string text, std::size_t longest) const {
  text = masked(std::move(text));
  return text.size() > longest ? text.substr(0, longest) + " ..." : text;
}

}  // namespace archreg
