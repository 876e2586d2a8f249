#include "deployment/compose_text.hpp"

#include <utility>

namespace archreg {
namespace {

std::size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) != 0) return 0;
  const auto is_letter = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
  return std::ranges::find_if_not(text, is_letter) - text.begin();
}

// Where the brace that `text` starts with closes.
std::size_t closing_brace(std::string_view text) {
  int open = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    open += static_cast<int>(text[at] == '{') - static_cast<int>(text[at] == '}');
    if (open == 0) return at;
  }
  return text.npos;
}

std::string value_of_braces(Survey& survey, std::string_view inner, const VariableLookup& lookup,
                            const FileLine& place) {
  const std::string name(inner.substr(0, name_length(inner)));
  inner.remove_prefix(name.size());
  const auto value = name.empty() ? std::nullopt : lookup(name);
  const bool needs_text = inner.starts_with(':');
  const bool is_absent = !value || (needs_text && survey.unknowns.without_unset(*value).empty());
  inner.remove_prefix(needs_text ? 1 : 0);
  if (name.empty() || (inner.empty() ? needs_text : !contains("-+?", inner.substr(0, 1)))) {
    return survey.unknowns.add({"${" + name + "...}", "compose refuses this form of ${...}", place,
                                "Write $$ for a $ that is meant for a shell."});
  }
  if (inner.starts_with(is_absent ? '-' : '+'))
    return interpolate(survey, inner.substr(1), lookup, place);
  if (inner.starts_with('+')) return "";
  return is_absent ? survey.unset_variable(name, place) : *value;
}

// Takes the value off `text`, which starts after its opening quote.
std::string quoted_value(std::string_view& text, char quote) {
  std::string value;
  while (!text.empty() && text[0] != quote) {
    if (text.size() > 1 && text[0] == '\\' &&
        (text[1] == quote || (quote == '"' && contains("\\nt$", text.substr(1, 1))))) {
      text.remove_prefix(1);
      value += text[0] == 'n'   ? "\n"
               : text[0] == 't' ? "\t"
               : text[0] == '$' ? "$$"
                                : text.substr(0, 1);
    } else {
      value += text[0];
    }
    text.remove_prefix(1);
  }
  return value;
}

}  // namespace

std::string interpolate(Survey& survey, std::string_view text, const VariableLookup& lookup,
                        const FileLine& place) {
  const Survey::Nesting nesting(survey, place);
  std::string result;
  for (std::size_t at = 0; (at = text.find('$')) != text.npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at + 1);
    const bool has_braces = text.starts_with('{');
    const std::size_t length = has_braces ? closing_brace(text) : name_length(text);
    if (length == text.npos) return result + value_of_braces(survey, "", lookup, place);
    if (length == 0) {
      result += '$';
      text.remove_prefix(text.starts_with('$') ? 1 : 0);
      continue;
    }
    result += value_of_braces(
        survey, has_braces ? text.substr(1, length - 1) : text.substr(0, length), lookup, place);
    text.remove_prefix(length + (has_braces ? 1 : 0));
    survey.check_size(result, place);
  }
  return result += text;
}

Variables parse_variable_file(Survey& survey, const std::string& whole, const std::string& file,
                              const VariableLookup& lookup) {
  Variables variables;
  const VariableLookup either = [&](const std::string& name) {
    const auto outer = lookup(name);
    return outer || !variables.contains(name) ? outer : variables[name];
  };
  FileLine place{file};
  for (std::string_view text = whole; !text.empty();) {
    const std::string_view ahead = text;
    std::string_view line = trim(text.substr(0, text.find('\n')));
    if (line.starts_with("export ")) line = trim(line.substr(7));
    const std::size_t end = line.find_first_of("=:");
    const std::string name(trim(line.substr(0, end)));
    const std::string_view rest = end == line.npos ? "" : trim(line.substr(end + 1));
    if (name.empty() || name.starts_with('#')) {
    } else if (end == line.npos) {
      if (const auto value = lookup(name)) variables[name] = *value;
    } else if (starts_with_any(rest, {"'", "\""})) {
      text.remove_prefix(rest.data() + 1 - text.data());
      const std::string value = quoted_value(text, rest[0]);
      variables[name] = rest[0] == '"' ? interpolate(survey, value, either, place) : value;
    } else {
      const std::string_view written = line.substr(end + 1);
      variables[name] =
          interpolate(survey, trim(written.substr(0, written.find(" #"))), either, place);
    }
    if (variables.contains(name))
      variables[name] = survey.unless_secret(name, variables[name], place);
    text.remove_prefix(contains(text, "\n") ? text.find('\n') + 1 : text.size());
    place.line +=
        static_cast<int>(std::ranges::count(ahead.substr(0, ahead.size() - text.size()), '\n'));
  }
  return variables;
}

std::optional<Strings> split_command(std::string_view text) {
  Strings words;
  std::optional<std::string> word;
  const auto add = [&](std::string_view piece) {
    word = std::move(word).value_or("").append(piece);
  };
  char closing = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view letter = text.substr(at, 1);
    if (letter == "\\" && closing != '\'') {
      if (++at == text.size()) return std::nullopt;
      add(text.substr(at, 1));
    } else if (closing != 0) {
      if (letter[0] != closing || closing == ')') add(letter);
      if (letter[0] == closing) closing = 0;
    } else if (contains("'\"", letter) || text.substr(at, 2) == "$(") {
      closing = letter == "$" ? ')' : letter[0];
      add(letter == "$" ? letter : "");
    } else if (contains(";&|<>", letter)) {
      if (letter == ">" && word && parse_number<int>(*word)) word.reset();
      break;
    } else if (!contains(" \t\n", letter)) {
      add(letter);
    } else if (word) {
      words.push_back(*std::exchange(word, {}));
    }
  }
  if (word) words.push_back(*word);
  return closing == 0 ? std::optional(words) : std::nullopt;
}

}  // namespace archreg
