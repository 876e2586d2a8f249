#include "deployment/shell/braces.hpp"

#include <fmt/format.h>

#include <span>

#include "diagnosis/pattern.hpp"

namespace archreg::shell {
namespace {

// One letter of unquoted text, or else a whole part.
struct Atom {
  char letter = 0;
  const Part* part = nullptr;
};
using Atoms = std::vector<Atom>;

bool is_bare_text(const Part& part) { return part.kind == Part::Kind::text && !part.is_quoted; }

void add_letters(std::string_view text, Atoms& atoms) {
  for (const char letter : text) atoms.push_back({letter});
}

std::vector<Atoms> words_in_range(std::span<const Atom> inner) {
  std::string text;
  for (const Atom& atom : inner) text += atom.letter;
  static const Pattern range(
      R"(\A(?:(-?\d{1,9})\.\.(-?\d{1,9})|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d{1,9}))?\z)");
  const auto match = range.find(text);
  std::vector<Atoms> all;
  if (!match) return all;
  const Strings& parts = match->groups;
  const bool has_letters = parts[1].empty();
  const auto number = [](const std::string& each) { return parse_number<int>(each).value_or(0); };
  const int first = has_letters ? parts[3][0] : number(parts[1]);
  const int last = has_letters ? parts[4][0] : number(parts[2]);
  const int step = std::max(number(parts[5]), 1) * (first <= last ? 1 : -1);
  const auto is_padded = [](const std::string& each) { return each.size() > 1 && each[0] == '0'; };
  const std::size_t width =
      is_padded(parts[1]) || is_padded(parts[2]) ? std::max(parts[1].size(), parts[2].size()) : 0;
  for (int each = first;
       (step > 0 ? each <= last : each >= last) && all.size() <= most_listed_words; each += step) {
    add_letters(has_letters ? std::string(1, static_cast<char>(each))
                            : fmt::format("{:0{}}", each, std::max<std::size_t>(width, 1)),
                all.emplace_back());
  }
  return all;
}

// Those of the braces that open at `start`. `end` is set to where they close.
std::vector<Atoms> alternatives_at(const Atoms& atoms, std::size_t start, std::size_t& end) {
  std::vector<Atoms> all(1);
  int open = 0;
  for (end = start + 1; end < atoms.size(); ++end) {
    const char letter = atoms[end].letter;
    open += static_cast<int>(letter == '{') - static_cast<int>(letter == '}');
    if (open < 0) return all.size() > 1 ? all : words_in_range(all[0]);
    if (letter == ',' && open == 0) {
      all.emplace_back();
    } else {
      all.back().push_back(atoms[end]);
    }
  }
  return {};
}

std::vector<Atoms> one_step(const Atoms& atoms) {
  for (std::size_t start = 0, end = 0; start < atoms.size(); ++start) {
    if (atoms[start].letter != '{') continue;
    std::vector<Atoms> all = alternatives_at(atoms, start, end);
    for (Atoms& each : all) {
      each.insert(each.begin(), atoms.begin(), atoms.begin() + static_cast<long>(start));
      each.insert(each.end(), atoms.begin() + static_cast<long>(end) + 1, atoms.end());
    }
    if (!all.empty()) return all;
  }
  return {};
}

Word word_from(const Atoms& atoms) {
  Word word;
  for (const Atom& atom : atoms) {
    if (atom.part != nullptr) {
      word.parts.push_back(*atom.part);
      continue;
    }
    // Braces are expanded first, so $A{1,2} is $A1 and $A2.
    Part* last = word.parts.empty() ? nullptr : &word.parts.back();
    if (last != nullptr && !last->is_quoted && last->source == "$" + last->text &&
        is_variable_name(last->text + atom.letter)) {
      last->source += atom.letter;
    } else if (last == nullptr || !is_bare_text(*last)) {
      word.parts.emplace_back();
    }
    word.parts.back().text += atom.letter;
  }
  return word;
}

}  // namespace

bool has_braces(const Word& word) {
  return std::ranges::any_of(
      word.parts, [](const Part& part) { return is_bare_text(part) && contains(part.text, "{"); });
}

std::optional<std::vector<Word>> expand_braces(const Word& word) {
  std::vector<Atoms> pending(1);
  for (const Part& part : word.parts) {
    if (is_bare_text(part)) {
      add_letters(part.text, pending[0]);
    } else {
      pending[0].push_back({.part = &part});
    }
  }
  if (pending[0].size() > most_listed_words) return std::nullopt;
  std::vector<Word> words;
  while (!pending.empty()) {
    if (words.size() + pending.size() > most_listed_words) return std::nullopt;
    const Atoms next = std::move(pending.back());
    pending.pop_back();
    const std::vector<Atoms> further = one_step(next);
    if (further.empty()) words.push_back(word_from(next));
    pending.insert(pending.end(), further.rbegin(), further.rend());
  }
  return words;
}

}  // namespace archreg::shell
