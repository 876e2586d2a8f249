#include "diagnosis/log/logged_arguments.hpp"

#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace archreg {
namespace {

// The length of the quoted text that `text` starts with.
std::size_t quoted_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != text[0]) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// At the commas that are outside quotes and brackets, up to the bracket that closes them all.
std::vector<std::string_view> items_of(std::string_view text, bool& is_closed) {
  std::vector<std::string_view> items;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size() && depth >= 0; ++at) {
    if (contains("'\"", text.substr(at, 1)))
      at += quoted_length(text.substr(at)) - 1;
    else if (contains("([{<", text.substr(at, 1)))
      ++depth;
    else if (contains(")]}>", text.substr(at, 1)))
      --depth;
    if (depth < 0 || (depth == 0 && text[at] == ',')) {
      items.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  is_closed = depth < 0;
  return items;
}

std::optional<Json> python_value(std::string_view text, int depth = 0);

// Of `'key': value` or `key=value`. The key is empty for anything else.
std::pair<std::string, std::string_view> entry_of(std::string_view item) {
  static const Pattern entry(R"(^(?:'([^']+)': |(\w+)=))");
  const auto match = entry.find(item);
  if (!match) return {};
  return {match->group(1) + match->group(2), item.substr(match->group(0).size())};
}

// `text` follows the opening bracket. A field of an object that is None has not been set.
std::optional<Json> python_items(std::string_view text, Json items, bool is_object, int depth) {
  bool is_closed = false;
  for (const std::string_view item : items_of(text, is_closed)) {
    if (item.empty()) continue;
    const auto [key, rest] = entry_of(item);
    const auto value = python_value(items.is_array() ? item : rest, depth + 1);
    if (!value) return std::nullopt;
    if (items.is_array()) {
      items.push_back(*value);
    } else if (!is_object || !value->is_null()) {
      items[key] = *value;
    }
  }
  return is_closed ? std::optional(std::move(items)) : std::nullopt;
}

// Engines take a dataclass as a JSON object, and an enum by its value or else its name. Nothing for
// whatever else JSON cannot hold.
std::optional<Json> python_value(std::string_view text, int depth) {
  static const Pattern object(R"(^[A-Z]\w*\()");
  static const Pattern member_of_enum(R"(^<\w+\.(\w+): (.*)>$)");
  constexpr int deepest = 16;
  if (text.empty() || depth > deepest) return std::nullopt;
  if (text[0] == '[' || text[0] == '(')
    return python_items(text.substr(1), Json::array(), false, depth);
  if (text[0] == '{') return python_items(text.substr(1), Json::object(), false, depth);
  if (const auto match = object.find(text))
    return python_items(text.substr(match->group(0).size()), Json::object(), true, depth);
  if (const auto match = member_of_enum.find(text)) {
    const auto value = python_value(match->group(2), depth + 1);
    return value && value->is_primitive() && !contains(match->group(2), ".")
               ? *value
               : Json(match->group(1));
  }
  if (text[0] == '\'' && text.size() > 1) {
    const std::string inside(text.substr(1, text.size() - 2));
    return parse_json('"' + replace_all(replace_all(inside, "\\'", "'"), "\"", "\\\"") + '"');
  }
  if (text == "None") return Json();
  return parse_json(text == "True" || text == "False" ? lower_case(text) : std::string(text));
}

std::string word_for(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

void add_option(const std::string& key, const Json& value, Strings& words) {
  const std::string name = replace_all(key, "_", "-");
  if (value.is_null() || (value.is_structured() && value.empty())) return;
  words.push_back((value == false ? "--no-" : "--") + name);
  if (value.is_array()) {
    for (const Json& item : value) words.push_back(word_for(item));
  } else if (!value.is_boolean()) {
    words.push_back(word_for(value));
  }
}

// A class of settings is logged whole, with unset and derived members that its parser refuses.
Json as_given(const std::string& key, const Json& value) {
  if (!key.ends_with("_config") || !value.is_object()) return value;
  Json given = Json::object();
  for (const auto& [name, member] : value.items()) {
    if (!member.is_null() && member != Json::array()) given[name] = member;
  }
  return given;
}

}  // namespace

LoggedArguments arguments_in(std::string_view settings, const LaunchRecord& record) {
  LoggedArguments found;
  for (const std::string_view item : items_of(settings, found.is_whole)) {
    const auto [key, text] = entry_of(item);
    if (key.empty()) continue;
    const auto value = python_value(text);
    if (has(record.model_keys, key)) {
      if (found.model.empty() && value && value->is_string()) found.model = word_for(*value);
      continue;
    }
    const auto usual = record.defaults.find(key);
    const bool is_usual = usual != record.defaults.end() ? has(split(usual->second, "|"), text)
                                                         : !record.defaults.empty();
    if (is_usual || has(record.left_out, key)) continue;
    if (value && has(record.repeated, key)) {
      for (const Json& each : *value) add_option(key, each, found.words);
    } else if (value) {
      add_option(key, as_given(key, *value), found.words);
    } else {
      found.is_whole = false;
    }
  }
  if (!record.defaults.empty()) found.is_whole = false;
  return found;
}

}  // namespace archreg
