#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/strings.hpp"

namespace archreg {

// A Unix socket's path, or else a host and a port.
struct Address {
  std::string socket;
  std::string host;  // An IPv6 address has no brackets here.
  std::string port;
};

// HOST:PORT, or [IPV6]:PORT
inline std::optional<Address> parse_host_and_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const std::string_view port = text.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of(bracketed ? "/@ \r\n" : ":/@ \r\n") != std::string::npos ||
      !parse_number<std::uint16_t>(port)) {
    return std::nullopt;
  }
  return Address{.host = std::string(host), .port = std::string(port)};
}

// unix:PATH or http://HOST:PORT
inline std::optional<Address> parse_server(std::string_view text) {
  if (text.starts_with("unix:") && text.size() > 5) {
    return Address{.socket = std::string(text.substr(5))};
  }
  if (!text.starts_with("http://")) return std::nullopt;
  if (text.ends_with('/')) text.remove_suffix(1);
  return parse_host_and_port(text.substr(std::min<std::size_t>(7, text.size())));
}

}  // namespace archreg
