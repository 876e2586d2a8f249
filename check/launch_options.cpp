#include "check/launch_options.hpp"

#include "config/yaml_document.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

std::string with_dashes(const std::string& option) { return replace_all(option, "_", "-"); }

// Its words go to `taken`.
std::string take_option(Strings& words, const Strings& names, Strings& taken) {
  std::string value;
  Strings others;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const std::size_t equals = word.find('=');
    const bool is_option = word.starts_with('-');
    if (is_option && equals != std::string::npos && has(names, word.substr(0, equals + 1))) {
      value = word.substr(equals + 1);
      taken.push_back(word);
    } else if (is_option && has(names, word) && index + 1 < words.size()) {
      value = words[++index];
      taken.insert(taken.end(), {word, value});
    } else {
      others.push_back(word);
    }
  }
  words = std::move(others);
  return value;
}

// A mapping's own keys win over those that "<<" merges into it. Anchors may form a loop.
void add_settings(const YAML::Node& node, int depth, std::map<std::string, std::string>& settings) {
  if (depth > 4 || !node) return;
  if (node.IsSequence() && depth > 0) {
    for (std::size_t index = std::min<std::size_t>(node.size(), 16); index-- > 0;)
      add_settings(node[index], depth + 1, settings);
  }
  if (!node.IsMap()) return;
  add_settings(node["<<"], depth + 1, settings);
  for (const auto& entry : node) {
    if (entry.first.IsScalar() && entry.second.IsScalar())
      settings["--" + with_dashes(entry.first.Scalar())] = entry.second.Scalar();
  }
}

}  // namespace

LaunchOptions::LaunchOptions(Strings words, const LaunchSyntax& syntax, Environment environment)
    : words_(std::move(words)), environment_(std::move(environment)) {
  const std::string path = find(syntax.settings_options);
  if (path.empty()) return;
  try {
    const YamlDocument document(YamlDocument::read_text(path, "engine's settings file"), path);
    add_settings(document.root(), 0, settings_);
  } catch (const UsageError& error) {
    settings_trouble_ = error.what();  // If the model is known without it, the engine judges it.
  }
}

std::string LaunchOptions::find_off_line(const Strings& names) const {
  for (const std::string& name : names) {
    if (const auto found = settings_.find(name); found != settings_.end()) return found->second;
  }
  for (const std::string& name : names) {
    if (std::string value = name.starts_with('$') ? environment_.get(name.substr(1)) : "";
        !value.empty()) {
      return value;
    }
  }
  return {};
}

std::string LaunchOptions::find(const Strings& names) const {
  Strings words = words_;
  Strings taken;
  const std::string value = take_option(words, names, taken);
  return value.empty() ? find_off_line(names) : value;
}

std::string LaunchOptions::take(const Strings& names) {
  for (const std::string& name : names) {
    if (name.starts_with('$') && environment_.find(name.substr(1)))
      add_once(taken_variables_, name.substr(1));
  }
  const std::string value = take_from_line(names);
  return value.empty() ? find_off_line(names) : value;
}

std::string LaunchOptions::take_from_line(const Strings& names) {
  return take_option(words_, names, taken_words_);
}

std::string LaunchOptions::take_positional_model() {
  for (auto word = words_.begin(); word != words_.end(); ++word) {
    if (word->starts_with('-')) continue;
    const bool names_path = is_folder(*word) || (contains(*word, "/") && !contains(*word, "="));
    if (word == words_.begin() || (names_path && !word[-1].starts_with('-')) ||
        (word + 1 == words_.end() && exists(*word + "/config.json"))) {
      std::string model = *word;
      taken_words_.push_back(model);
      words_.erase(word);
      return model;
    }
  }
  return {};
}

bool LaunchOptions::has_flag(const std::string& flag) const {
  const auto found = settings_.find(flag);
  bool is_on = found != settings_.end() && has({"true", "yes", "on"}, lower_case(found->second));
  for (const std::string& word : words_) {
    if (with_dashes(word) == flag) is_on = true;
    if (with_dashes(word) == "--no" + flag.substr(1)) is_on = false;
  }
  return is_on;
}

bool LaunchOptions::has_any(const Strings& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (!name.starts_with('$')) {
      return std::ranges::any_of(words_, [&](const std::string& word) {
        return with_dashes(word.substr(0, word.find('='))) == name;
      });
    }
    const std::string value =
        lower_case(trim(environment_.get(name.substr(1, name.find('=') - 1))));
    return !value.empty() &&
           has({"0", "false", "off", "no", "disabled"}, value) == name.ends_with("=off");
  });
}

void LaunchOptions::require_settings() const {
  if (!settings_trouble_.empty()) throw UsageError(settings_trouble_);
}

}  // namespace archreg
