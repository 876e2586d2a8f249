#include "check/search/blamed_parts.hpp"

namespace archreg {
namespace {

constexpr std::string_view between_words = " \t\n=,;:'\"`()[]{}<>/";

Strings words_in(const std::string& text) {
  Strings words = split(text, between_words);
  for (std::string& word : words) word.erase(word.find_last_not_of('.') + 1);
  std::erase(words, "");
  return words;
}

// Engines also name a flag as their own code does: max_model_len.
bool is_named_among(const Strings& words, const Argument& argument, const EngineOptions& options) {
  const Strings own = words_in(argument.flag);
  if (own.empty()) return false;
  const std::string name = options.name_of(own[0]);
  return std::ranges::any_of(words, [&](const std::string& word) {
    if (word == own[0] || word == replace_all(own[0], "_", "-")) return true;
    const std::string flag = word.starts_with('-') ? word : "--" + word;
    const EngineOption* option = options.find(flag);
    return (word.starts_with('-') || contains(word, "_") || words.size() == 1) &&
           option != nullptr && (options.name_of(flag) == name || option == options.find(own[0]));
  });
}

// Only an engine's own are guessed at, whose names start as its program's does.
bool is_engines_own(const std::string& variable, const FixGuide& guide) {
  return variable.starts_with(upper_case(split(guide.command.at(0), "-").at(0)) + "_");
}

template <typename IsArgument, typename IsVariable>
BlamedParts parts_where(const Draft& draft, const SearchGround& ground, IsArgument is_argument,
                        IsVariable is_variable) {
  constexpr std::size_t most = 3;
  BlamedParts blamed;
  for (std::size_t index = 0; index < draft.arguments.size(); ++index) {
    if (blamed.arguments.size() < most && is_argument(draft.arguments[index]))
      blamed.arguments.push_back(index);
  }
  Environment variables = ground.environment;
  for (const auto& [name, value] : draft.variables) variables.set(name, "");
  for (const auto& [name, unused] : variables) {
    const auto value = draft.variable(name);
    // A control can blame all of an engine's variables together, and any may be the one.
    if (value && is_variable(name, *value)) blamed.variables.push_back(name);
  }
  return blamed;
}

}  // namespace

BlamedParts blamed_parts(const Draft& draft, const Diagnosis& fault, const SearchGround& ground) {
  const Strings culprit = words_in(fault.culprit);
  const Strings proven_variables = value_of<Strings>(fault.facts, "variables");
  BlamedParts named = parts_where(
      draft, ground,
      [&](const Argument& each) { return is_named_among(culprit, each, ground.options); },
      [&](const std::string& name, const std::string&) {
        return has(culprit, name) || has(proven_variables, name);
      });
  const auto is_culprit = [&](const std::string& value) {
    return !fault.culprit.empty() && lower_case(trim(value)) == lower_case(fault.culprit);
  };
  if (named.empty()) {
    named = parts_where(
        draft, ground,
        [&](const Argument& each) { return std::ranges::any_of(each.values, is_culprit); },
        [&](const std::string& name, const std::string& value) {
          return is_engines_own(name, ground.guide) && is_culprit(value);
        });
  }
  named.are_culprits = !named.empty();
  if (named.are_culprits) return named;

  const Strings words = words_in(fault.summary);
  const auto is_mentioned = [&](const std::string& value) {
    return value.size() > 2 && !parse_number<double>(value) && has(words, value);
  };
  return parts_where(
      draft, ground,
      [&](const Argument& each) {
        const EngineOption* option = ground.options.find(each.flag);
        const bool has_strays = option != nullptr && each.values.size() > option->most_values;
        return has_strays || is_named_among(words, each, ground.options) ||
               std::ranges::any_of(each.values, is_mentioned);
      },
      [&](const std::string& name, const std::string& value) {
        return is_engines_own(name, ground.guide) && (has(words, name) || is_mentioned(value));
      });
}

}  // namespace archreg
