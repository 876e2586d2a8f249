#include "check/deployed/settings_file.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/deployed/obstacle.hpp"
#include "deployment/mounts.hpp"
#include "deployment/yaml_tree.hpp"

namespace archreg {
namespace {

Json json_of(const Yaml& node) {
  if (node.is_true() || node.is_false()) return node.is_true();
  if (const auto number = node.is_number() ? parse_json(node.text()) : std::nullopt) return *number;
  if (node.is_scalar()) return node.text();
  Json json = node.is_list() ? Json::array() : node.is_mapping() ? Json::object() : Json();
  for (const Yaml& item : node.items()) json.push_back(json_of(item));
  for (const Yaml::Entry& entry : node.entries()) json[entry.key] = json_of(entry.value);
  return json;
}

Yaml settings_at(Survey& survey, const FoundLaunch& launch, const std::string& path) {
  const auto file = survey.side_file(path, launch.site);
  for (const std::string& text : {path, file ? file->text : ""}) {
    if (const Unknown* unknown = survey.unknowns.first_in(text)) throw Obstacle(*unknown);
  }
  if (!file) {
    const Reached found = reach(path, launch.site, survey.mounts);
    throw Obstacle(launch.place,
                   fmt::format("archreg cannot reach the settings in {}: {}", path,
                               survey.withheld.contains(path) ? "it is outside the checkout"
                               : found                        ? "it is no file of text"
                                       : survey.unknowns.shown(found.why_not)),
                   fmt::format("Say where it is here with --mount {}=FILE.", shell_word(path)));
  }
  try {
    const auto documents = parse_yaml_tree(file->text, file->name.value_or(path));
    if (documents.size() == 1 && documents[0].is_mapping()) return documents[0];
    throw UsageError(path + " is not one mapping of options");
  } catch (const UsageError& error) {
    throw Obstacle(launch.place, error.what(), "Correct that file.");
  }
}

}  // namespace

UnfoldedLaunch unfold_settings_file(Survey& survey, const FoundLaunch& launch) {
  const LaunchSyntax& syntax = launch.guide->engine->launch;
  UnfoldedLaunch unfolded{launch.arguments};
  Strings& words = unfolded.arguments;
  const auto is_settings_option = [&](const std::string& word) {
    return has(syntax.settings_options, word.substr(0, word.find('=')));
  };
  const auto option = std::ranges::find_if(words, is_settings_option);
  if (option == words.end() || (!contains(*option, "=") && option + 1 == words.end()))
    return unfolded;
  const auto end = option + (contains(*option, "=") ? 1 : 2);
  const std::string path =
      contains(*option, "=") ? option->substr(option->find('=') + 1) : option[1];
  unfolded.settings_option = {option->substr(0, option->find('=')), path};
  words.erase(option, end);
  const bool starts_with_model = !words.empty() && !words[0].starts_with('-');
  const Yaml settings = settings_at(survey, launch, path);
  Strings own;
  Json remaining = Json::object();
  for (const auto& [key, value, line] : settings.entries()) {
    if (!value || value.is_false() || (value.is_list() && value.items().empty())) {
      remaining[key] = json_of(value);
    } else if (!starts_with_model || !has(syntax.model_options, "--" + key)) {
      own.push_back("--" + key);
      for (const Yaml& item : value.is_list() ? value.items() : std::vector{value}) {
        if (!value.is_true())
          own.push_back(item.is_scalar() ? item.text() : json_text(json_of(item)));
      }
    }
  }
  words.insert(words.begin() + (starts_with_model ? 1 : 0), own.begin(), own.end());
  if (std::ranges::any_of(words, is_settings_option))
    throw Obstacle(launch.place, "the launch names a second settings file", "Give it one.");
  unfolded.remaining_settings = json_text(remaining);
  return unfolded;
}

}  // namespace archreg
