#pragma once

// Secrets that are known by their form or their label, and not by their value.

#include <string>
#include <string_view>

namespace archreg {

inline constexpr std::string_view mask_text = "[masked]";

// Shorter values, such as the 4096 of MAX_TOKEN, would mask innocent text.
inline constexpr std::size_t shortest_secret = 6;

// Whether the value after this name, option or header is a secret. This is stricter than the test
// for a variable's name, because an engine's output is full of other keys and tokens.
bool labels_a_secret(std::string_view name);

// As in `--api-key A B`.
inline bool takes_several_secrets(std::string_view label) {
  return label.starts_with("--") && (label.ends_with("key") || label.ends_with("keys"));
}

// These two tell what is no secret, though it follows such a label. A key may start with a dash.
bool is_option_name(std::string_view word);
bool is_path(std::string_view value);

// Masks labelled values, well-known forms of token, credentials in URLs and private keys.
void mask_secret_forms(std::string& text);

}  // namespace archreg
