#include "inspector/supervisor/output_excerpt.hpp"

#include <algorithm>

#include "support/secrets.hpp"

namespace archreg {

void OutputExcerpt::append(std::string_view bytes) {
  total_ += bytes.size();
  const std::size_t for_head = std::min(bytes.size(), head_size + margin - head_.size());
  head_.append(bytes.substr(0, for_head));
  tail_.append(bytes.substr(for_head));
  if (tail_.size() > tail_size + margin) tail_.erase(0, tail_.size() - tail_size - margin);
}

std::string OutputExcerpt::text(const Strings& environment) const {
  if (total_ <= head_size + tail_size) return head_ + tail_;
  const Secrets secrets{Environment(environment)};
  std::string head;
  std::string tail;
  if (total_ == head_.size() + tail_.size()) {
    head = secrets.masked(head_ + tail_);
    if (head.size() <= head_size + tail_size) return head;
    tail = head;
  } else {
    // Masking shrinks a margin, so the part of a secret at its far end is dropped by itself.
    head = secrets.masked(head_);
    head.resize(head.size() - std::min(head.size(), longest_secret));
    tail = secrets.masked(tail_).erase(0, longest_secret);
  }
  head.resize(std::min(head.size(), head_size));
  tail.erase(0, tail.size() - std::min(tail.size(), tail_size));
  constexpr std::size_t longest_word = 512;
  const std::size_t head_end = head.find_last_of(" \n");
  if (head_end != std::string::npos && head.size() - head_end < longest_word) head.resize(head_end);
  if (const std::size_t gap = tail.find_first_of(" \n"); gap < longest_word) tail.erase(0, gap + 1);
  const std::uint64_t omitted = total_ - head.size() - tail.size();
  return head + "\n[" + std::to_string(omitted) + " bytes omitted]\n" + tail;
}

}  // namespace archreg
