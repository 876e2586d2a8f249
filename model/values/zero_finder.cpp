#include "model/values/zero_finder.hpp"

#include <array>
#include <cstring>

namespace archreg {
namespace {

constexpr std::array<char, 4096> zero_page{};
// Each stretch that is long enough covers a probe, so no other byte of sound weights is looked at.
constexpr std::size_t probe_bytes = 16;
constexpr std::size_t probe_spacing = shortest_stretch - probe_bytes;

bool has_zeros_at(std::string_view bytes, std::size_t at, std::size_t count) {
  return at + count <= bytes.size() && std::memcmp(&bytes[at], zero_page.data(), count) == 0;
}

std::size_t end_of_zeros(std::string_view bytes, std::size_t at) {
  while (has_zeros_at(bytes, at, zero_page.size())) at += zero_page.size();
  while (has_zeros_at(bytes, at, probe_bytes)) at += probe_bytes;
  while (at < bytes.size() && bytes[at] == 0) ++at;
  return at;
}

std::size_t start_of_zeros(std::string_view bytes, std::size_t at) {
  return bytes.substr(0, at).find_last_not_of('\0') + 1;
}

}  // namespace

void ZeroFinder::add(std::string_view piece) {
  const std::uint64_t start = std::exchange(position_, position_ + piece.size());
  if (const std::size_t leading = end_of_zeros(piece, 0); leading < piece.size()) {
    report({zeros_from_, start + leading});
    const std::size_t trailing = start_of_zeros(piece, piece.size());
    for (std::size_t at = leading; at < trailing; at += probe_spacing) {
      if (!has_zeros_at(piece, at, probe_bytes)) continue;
      const std::size_t begin = start_of_zeros(piece, at);
      at = end_of_zeros(piece, at);
      report({start + begin, start + at});
    }
    zeros_from_ = start + trailing;
  }
  if (position_ == part_.end) report({zeros_from_, position_});
}

void ZeroFinder::report(ByteRange stretch) const {
  const bool may_go_on = stretch.begin == part_.begin || stretch.end == part_.end;
  if (stretch.size() >= (may_go_on ? 1 : shortest_stretch)) take_(stretch);
}

}  // namespace archreg
