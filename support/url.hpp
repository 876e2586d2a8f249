#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/strings.hpp"

namespace archreg {

// Percent-encoding, as in RFC 3986.
inline std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    if ((byte < 0x80 && std::isalnum(byte) != 0) || byte == '-' || byte == '_' || byte == '.') {
      encoded += static_cast<char>(byte);
    } else {
      encoded += {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
    }
  }
  return encoded;
}

inline std::optional<std::string> url_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    const auto byte = parse_number<unsigned char>(text.substr(at + 1, 2), 16);
    if (!byte || at + 2 >= text.size()) return std::nullopt;
    decoded += static_cast<char>(*byte);
    at += 2;
  }
  return decoded;
}

}  // namespace archreg
