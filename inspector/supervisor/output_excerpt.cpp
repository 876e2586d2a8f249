#include "inspector/supervisor/output_excerpt.hpp"

#include <algorithm>

namespace archreg {

void OutputExcerpt::append(std::string_view bytes) {
  total_ += bytes.size();
  const std::size_t for_head = std::min(bytes.size(), head_size - head_.size());
  head_.append(bytes.substr(0, for_head));
  tail_.append(bytes.substr(for_head));
  if (tail_.size() > tail_size) tail_.erase(0, tail_.size() - tail_size);
}

std::string OutputExcerpt::text() const {
  if (total_ == head_.size() + tail_.size()) return head_ + tail_;
  // Cuts fall between words, since half of a secret would escape masking.
  constexpr std::size_t longest_word = 512;
  const std::size_t head_end = head_.find_last_of(" \n");
  const std::size_t tail_start = tail_.find_first_of(" \n");
  const bool head_has_gap = head_end != std::string::npos && head_end > head_size - longest_word;
  const std::string head = head_has_gap ? head_.substr(0, head_end) : head_;
  const std::string tail = tail_start < longest_word ? tail_.substr(tail_start + 1) : tail_;
  const std::uint64_t omitted = total_ - head.size() - tail.size();
  return head + "\n[" + std::to_string(omitted) + " bytes omitted]\n" + tail;
}

}  // namespace archreg
