#include "deployment/unknowns.hpp"

namespace archreg {

std::string without_mark_bytes(std::string text) {
  std::ranges::replace_if(
      text, [](char each) { return each == '\0' || each == unknown_start || each == unknown_end; },
      '\x1a');
  return text;
}

std::string Unknowns::add(Unknown unknown) {
  constexpr std::size_t longest_text = 400;
  for (std::string* text : {&unknown.text, &unknown.reason, &unknown.remedy}) *text = shown(*text);
  // A cut could leave half of a secret, which nothing would mask.
  if (unknown.text.size() > longest_text) unknown.text = "...";
  const auto [entry, is_new] = numbers_.emplace(
      join({unknown.text, unknown.reason, unknown.place.text(), unknown.stand_in.value_or("")},
           "\n"),
      all_.size());
  if (is_new) all_.push_back(std::move(unknown));
  return unknown_start + std::to_string(entry->second) + unknown_end;
}

std::string Unknowns::changed(std::string_view text, const Change& change) const {
  std::string result;
  for (std::size_t start = 0; (start = text.find(unknown_start)) != text.npos;) {
    const std::size_t end = std::min(text.find(unknown_end, start), text.size() - 1);
    const std::string_view mark = text.substr(start, end + 1 - start);
    const auto number = parse_number<std::size_t>(mark.substr(1, mark.size() - 2));
    static const Unknown torn{"...", "a value is not known"};
    result += text.substr(0, start);
    result +=
        change(number && *number < all_.size() ? all_[*number] : torn).value_or(std::string(mark));
    text.remove_prefix(end + 1);
  }
  return result += text;
}

const Unknown* Unknowns::first_in(std::string_view text) const {
  const Unknown* first = nullptr;
  changed(text, [&](const Unknown& each) {
    if (first == nullptr) first = &each;
    return "";
  });
  return first;
}

std::string Unknowns::shown(std::string_view text) const {
  return changed(text, [](const Unknown& each) { return each.text; });
}

std::string Unknowns::with_stand_ins(std::string_view text) const {
  return changed(text, [](const Unknown& each) { return each.stand_in; });
}

std::string Unknowns::without_unset(std::string_view text) const {
  return changed(text, [](const Unknown& each) {
    return each.is_unset ? std::optional<std::string>("") : std::nullopt;
  });
}

}  // namespace archreg
