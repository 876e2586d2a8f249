#include "check/companions.hpp"

#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace archreg {
namespace {

// The engines take underscores for dashes.
bool is_among_options(const std::string& option, const Strings& options) {
  const std::string given = replace_all(option, "_", "-");
  return std::ranges::any_of(options, [&](const std::string& each) {
    return each.ends_with(".*") ? given.starts_with(each.substr(0, each.size() - 1))
                                : given == replace_all(each, "_", "-");
  });
}

std::string changed_value(const std::string& option, const std::string& value,
                          const Strings& options, const ValueChange& change) {
  if (!trim(value).starts_with('{')) {
    if (!is_among_options(option, options)) return value;
    const std::size_t start = value.find('=') + 1;  // 0 without a label.
    return value.substr(0, start) + change(value.substr(start));
  }
  const Json given = parse_json(value).value_or(Json::object());
  Json changed = given;
  for (const auto& [key, item] : given.items()) {
    if (item.is_string() && is_among_options(join({option, key}, "."), options))
      changed[key] = change(item.get<std::string>());
  }
  return changed == given ? value : json_text(changed);
}

}  // namespace

Strings change_values(Strings arguments, const Strings& options, const ValueChange& change) {
  std::string option;
  for (std::string& word : arguments) {
    std::size_t start = 0;
    if (word.starts_with('-')) {
      option = word.substr(0, word.find('='));
      if (option == word) continue;
      start = option.size() + 1;
    }
    word = word.substr(0, start) + changed_value(option, word.substr(start), options, change);
  }
  return arguments;
}

Strings values_of(const Strings& arguments, const Strings& options) {
  Strings values;
  change_values(arguments, options,
                [&](const std::string& value) { return values.emplace_back(value); });
  return values;
}

Strings with_companion(Strings arguments, const Companion& companion, const std::string& path) {
  const Strings& options = companion.syntax.options;
  const Strings& local_options = companion.syntax.local_options;
  const std::string& local = (local_options.empty() ? options : local_options).at(0);
  if (!companion.is_in_arguments) {
    // A fix that is tried may have named another.
    if (values_of(arguments, options).empty()) arguments.insert(arguments.begin(), {local, path});
    return arguments;
  }
  arguments = change_values(std::move(arguments), options, [&](const std::string& value) {
    return value == companion.name ? path : value;
  });
  for (std::size_t index = 1; index < arguments.size() && !local_options.empty(); ++index) {
    if (arguments[index] == path && is_among_options(arguments[index - 1], options))
      arguments[index - 1] = local;
  }
  return arguments;
}

}  // namespace archreg
