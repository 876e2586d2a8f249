#include "check/search/spelling.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace archreg {
namespace {

std::string with_plain_dashes(std::string_view flag) {
  for (const std::string_view dash : {"\u2013", "\u2014"}) {
    if (!flag.starts_with(dash)) continue;
    flag.remove_prefix(dash.size());
    return (flag.starts_with('-') ? "-" : "--") + std::string(flag);
  }
  return std::string(flag);
}

// A manifest passes on the quotes that a shell would have taken off.
std::string unquoted(std::string_view text) {
  text = trim(text);
  const bool is_quoted =
      text.size() > 1 && contains("'\"", text.substr(0, 1)) && text.front() == text.back();
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

std::optional<bool> truth_of(const std::string& value) {
  if (has({"true", "1", "yes", "on"}, lower_case(value))) return true;
  if (has({"false", "0", "no", "off"}, lower_case(value))) return false;
  return std::nullopt;
}

Argument parted(Argument argument) {
  const std::string word = with_plain_dashes(trim(argument.flag));
  const std::size_t end = word.find_first_of(" \t=");
  argument.flag = word.substr(0, end);
  if (end != std::string::npos)
    argument.values.insert(argument.values.begin(), unquoted(word.substr(end + 1)));
  // These are what is left of a broken line.
  std::erase_if(argument.values,
                [](const std::string& each) { return has({"", "\\"}, trim(each)); });
  argument.is_joined = false;
  return argument;
}

// Engines differ in how they word a switch: --disable-x, or --no-x.
Strings words_of_flag(const std::string& flag) {
  Strings words = split(lower_case(flag), "-_");
  if (!words.empty() && words[0] == "disable") words[0] = "no";
  return words;
}

bool is_negative(const Strings& words) {
  return has(words, "no") != (has(words, "disable") || has(words, "skip"));
}

bool one_starts_other(const std::string& first, const std::string& second) {
  const bool is_telling = std::min(first.size(), second.size()) >= 3;
  return first == second ||
         (is_telling && (first.starts_with(second) || second.starts_with(first)));
}

// Lower is nearer. None if it is no plausible slip.
std::optional<std::size_t> distance_between(const Strings& typed, const Strings& real) {
  if (typed.empty() || real.empty() || is_negative(typed) != is_negative(real)) return std::nullopt;
  const std::string letters = join(typed, "");
  const std::size_t edits = edit_distance(letters, join(real, ""));
  // One of these for another is a short way, and a different flag.
  for (const auto& [one, other] :
       {std::pair{"min", "max"}, std::pair{"k", "v"}, std::pair{"k", "p"}}) {
    if ((has(typed, one) && has(real, other)) || (has(typed, other) && has(real, one)))
      return std::nullopt;
  }
  if (edits <= std::min<std::size_t>((letters.size() + 1) / 5, 2)) return edits;
  if (typed.size() < 2) return std::nullopt;
  if (std::ranges::equal(typed, real, one_starts_other)) return 3;  // --gpu-mem-util
  if (std::ranges::is_permutation(typed, real)) return 4;
  const auto is_within = [](const Strings& few, const Strings& many) {
    return few.size() > 1 && few.size() + 1 == many.size() &&
           std::ranges::all_of(few, [&](const std::string& word) { return has(many, word); });
  };
  // A word was left out. One too many may well name a feature of its own.
  return is_within(typed, real) ? std::optional<std::size_t>(5) : std::nullopt;
}

std::optional<std::string> as_fraction(const std::string& name, std::string value) {
  const bool has_sign = value.ends_with('%');
  if (has_sign) value.pop_back();
  const auto number = parse_number<double>(replace_all(value, ",", "."));
  if (!number || !(has_sign || contains_any(lower_case(name), {"util", "fraction"})))
    return std::nullopt;
  if (*number > 0 && *number < 1 && !has_sign) return fmt::format("{}", *number);
  if (*number < 10 || *number > 100) return std::nullopt;
  return fmt::format("{:.4g}", *number / 100);
}

// From a Python dict, from JSON whose quotes a shell has taken, or from a=1,b=2.
std::optional<std::string> as_json(const std::string& value) {
  const bool has_braces = value.starts_with('{');
  if ((!has_braces && !contains(value, "=")) || Json::accept(value)) return std::nullopt;
  const std::string text = has_braces ? value : "{" + replace_all(value, "=", ":") + "}";
  std::string json;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("{}[]:,", start), text.size());
    const std::string word(trim(std::string_view(text).substr(start, end - start)));
    const std::string literal = word == "None" ? "null" : lower_case(word);
    if (has({"true", "false", "null"}, literal) || parse_number<double>(word)) {
      json += literal;
    } else if (!word.empty()) {
      json += json_text(Json(unquoted(word)));
    }
    json += text.substr(end, 1);
    start = end + 1;
  }
  json.erase(json.find_last_not_of(" \n") + 1);
  return Json::accept(json) ? std::optional(json) : std::nullopt;
}

std::string bare_letters(const std::string& text) {
  return join(split(lower_case(text), "-_."), "");
}

}  // namespace

std::optional<std::string> as_whole_number(const std::string& value) {
  std::string text = lower_case(value);
  double scale = 1;
  for (const auto& [unit, factor] :
       {std::pair{"k", 1024.0}, std::pair{"gib", 1.0}, std::pair{"gb", 1.0}, std::pair{"g", 1.0}}) {
    if (!text.ends_with(unit)) continue;
    text.resize(text.size() - std::string_view(unit).size());
    scale = factor;
    break;
  }
  const Strings groups = split(text, ",_ ");
  if (groups.size() > 1 && groups.back().size() != 3) return std::nullopt;
  const auto number = parse_number<double>(join(groups, ""));
  if (!number || *number < 0 || *number > 1e15 || std::floor(*number * scale) != *number * scale)
    return std::nullopt;
  return fmt::format("{:.0f}", *number * scale);
}

std::optional<Strings> in_proper_words(const Argument& argument, const EngineOptions& options) {
  Argument proper = parted(argument);
  const EngineOption* option = options.were_reported() ? options.find(proper.flag) : nullptr;
  if (option != nullptr && proper.values.size() > option->most_values) {
    const auto truth = proper.values.size() == 1 ? truth_of(proper.values[0]) : std::nullopt;
    if (truth == false) {
      const std::string& name = proper.flag.starts_with("--") ? proper.flag : option->names[0];
      const std::string opposite =
          name.starts_with("--no-") ? "--" + name.substr(5) : "--no-" + name.substr(2);
      return options.find(opposite) != nullptr ? Strings{opposite} : Strings{};
    }
    if (truth) proper.values.clear();
    if (option->most_values == 1 && proper.values[0].starts_with('{'))
      proper.values = {join(proper.values, " ")};
  }
  if (option != nullptr && proper.values.empty() && has(option->choices, "on"))
    proper.values = {"on"};
  return proper.words() != argument.words() ? std::optional(proper.words()) : std::nullopt;
}

Strings near_flags(const Argument& argument, const EngineOptions& options) {
  constexpr std::size_t most = 2;
  if (argument.flag.size() > longest_name) return {};
  const std::size_t dot = std::min(argument.flag.find('.'), argument.flag.size());
  const Strings typed = words_of_flag(argument.flag.substr(0, dot));
  std::vector<std::tuple<std::size_t, std::size_t, std::string>> ranked;
  for (const EngineOption& option : options.all()) {
    const bool is_switch_with_truth =
        option.takes(0) && argument.values.size() == 1 && truth_of(argument.values[0]);
    const bool has_stray_word = option.takes(1) && argument.values.size() > 1;
    if (!option.takes(argument.values.size()) && !is_switch_with_truth && !has_stray_word) continue;
    for (const std::string& name : option.names) {
      if (const auto distance = distance_between(typed, words_of_flag(name)))
        ranked.emplace_back(*distance, edit_distance(argument.flag, name),
                            name + argument.flag.substr(dot));
    }
  }
  std::ranges::sort(ranked);
  // A guess from a missing word stands only if it is the one such flag.
  if (ranked.size() > 1 && std::get<0>(ranked[0]) == 5) return {};
  Strings names;
  for (const auto& [distance, edits, name] : ranked) {
    if (names.size() < most && distance == std::get<0>(ranked[0])) names.push_back(name);
  }
  return names;
}

Strings other_spellings(const std::string& name, const std::string& value,
                        const EngineOption* option, const FixGuide& guide) {
  const Strings choices = option != nullptr ? option->choices : Strings{};
  if (has(choices, value)) return {};
  const std::string bare = unquoted(value);
  Strings all{bare};
  for (const std::string& choice : choices) {
    if (bare_letters(choice) == bare_letters(bare)) all.push_back(choice);
  }
  if (const auto found = guide.synonyms.find(lower_case(bare)); found != guide.synonyms.end())
    all.insert(all.end(), found->second.begin(), found->second.end());
  for (const auto& each : {as_fraction(name, bare), as_whole_number(bare), as_json(bare)}) {
    if (each) all.push_back(*each);
  }
  if (const auto truth = truth_of(bare); truth && (option == nullptr || !choices.empty())) {
    all.emplace_back(*truth ? "1" : "0");
    if (option != nullptr) all.emplace_back(*truth ? "on" : "off");
  }
  if (option == nullptr && !truth_of(bare)) all.push_back(upper_case(bare));
  Strings spellings;
  for (const std::string& each : all) {
    if (each != value && (choices.empty() || has(choices, each))) add_once(spellings, each);
  }
  return spellings;
}

Strings near_choices(const std::string& value, const Strings& choices) {
  if (has(choices, value)) return {};
  const auto number = parse_number<double>(value);
  if (!number) return near_names(value, choices, 2);
  // A limit such as a rank must not fall below what was asked.
  std::map<double, std::string> numbers;
  for (const std::string& choice : choices) {
    if (const auto each = parse_number<double>(choice)) numbers[*each] = choice;
  }
  if (numbers.empty()) return {};
  const auto above = numbers.lower_bound(*number);
  return {above != numbers.end() ? above->second : numbers.rbegin()->second};
}

}  // namespace archreg
