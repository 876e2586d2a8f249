#include "diagnosis/log/phrase_finder.hpp"

#include <strings.h>

#include <cstring>

namespace archreg {
namespace {

std::uint32_t four_in_lower_case(const char* place) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, place, sizeof bytes);
  return bytes | 0x20202020;
}

std::size_t slot_of(std::uint32_t bytes) { return (bytes * 0x9e3779b1U) >> 18; }

}  // namespace

PhraseFinder::PhraseFinder(Strings phrases) : phrases_(std::move(phrases)) {
  for (std::size_t index = 0; index < phrases_.size(); ++index) {
    for (const std::size_t offset : {0, 1}) {
      probes_.push_back({four_in_lower_case(&phrases_[index].at(offset + 3) - 3), index, offset});
      may_be_probe_[slot_of(probes_.back().bytes)] = true;
    }
  }
  std::ranges::sort(probes_, {}, &Probe::bytes);
}

bool PhraseFinder::confirms(std::string_view line, std::size_t at, std::uint32_t bytes) const {
  for (auto probe = std::ranges::lower_bound(probes_, bytes, {}, &Probe::bytes);
       probe != probes_.end() && probe->bytes == bytes; ++probe) {
    const std::string& phrase = phrases_[probe->phrase];
    if (at >= probe->offset && at - probe->offset + phrase.size() <= line.size() &&
        strncasecmp(&line[at - probe->offset], phrase.data(), phrase.size()) == 0) {
      return true;
    }
  }
  return false;
}

bool PhraseFinder::is_in(std::string_view line) const {
  for (std::size_t at = 0; at + 4 <= line.size(); at += 2) {
    const std::uint32_t bytes = four_in_lower_case(&line[at]);
    if (may_be_probe_[slot_of(bytes)] && confirms(line, at, bytes)) [[unlikely]] {
      return true;
    }
  }
  return false;
}

}  // namespace archreg
