#include "check/search/fix_command.hpp"

#include <fmt/format.h>

#include "model/hub/reference.hpp"
#include "model/skeleton_archive.hpp"
#include "support/files.hpp"
#include "support/secret_forms.hpp"
#include "support/secrets.hpp"
#include "support/shell_line.hpp"

namespace archreg {
namespace {

bool is_shell_name(const std::string& name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(
             name, [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; });
}

// The option that is written apart from its value.
std::string plain_option(const Strings& options) {
  const auto found = std::ranges::find_if(options, [](const std::string& each) {
    return each.starts_with('-') && !each.ends_with('=');
  });
  return found != options.end() ? *found : "";
}

Strings words_for_repository(const HubReference& source, const Model& model,
                             const LaunchSyntax& syntax, Strings command) {
  const std::string option = model.format == "gguf" ? plain_option(syntax.hub_options) : "";
  const std::string file_option = plain_option(syntax.hub_file_options);
  if (!option.empty()) {
    if (command.back().starts_with('-')) command.pop_back();
    command.insert(command.end(), {option, source.repository});
    if (source.quant.ends_with(".gguf") && !file_option.empty()) {
      command.insert(
          command.end(),
          {file_option, source.folder.empty() ? source.quant : source.folder + "/" + source.quant});
    } else if (!source.quant.empty()) {
      command.back() += ":" + source.quant;
    }
    return command;
  }
  // No engine takes a repository's subfolder by its name.
  command.push_back(source.folder.empty() ? source.repository : "MODEL");
  const std::string revision_option = plain_option(syntax.revision_options);
  if (source.folder.empty() && source.revision != "main" && !revision_option.empty())
    command.insert(command.end(), {revision_option, source.revision});
  return command;
}

// A saved skeleton, or a config that lies apart from its model, gives no path that an engine takes.
std::string path_for_engine(const std::string& name, const Model& model) {
  std::string path = "MODEL";
  if (is_skeleton_archive(name)) return path;
  if (model.format == "gguf") {
    path = is_regular_file(name) && absolute_path(name) == model.path ? name : model.path;
  } else if (is_folder(name)) {
    path = absolute_path(name) == model.path || !is_folder(model.path) ? name : model.path;
  } else if (!model.lone_config && !model.path.empty()) {
    path = is_regular_file(model.path) ? parent_folder(model.path) : model.path;
  } else if (file_name(name) == "config.json") {
    path = contains(name, "/") ? parent_folder(name) : ".";
  }
  return path.starts_with('-') ? "./" + path : path;
}

// In reverse order, a path comes before the folder that holds it.
Strings with_own_paths(Strings words, const LaunchLead& lead) {
  for (std::string& word : words) {
    for (auto path = lead.shown_paths.rbegin(); path != lead.shown_paths.rend(); ++path)
      word = replace_all(std::move(word), path->first, path->second);
  }
  return words;
}

class LaunchShower {
 public:
  LaunchShower(const LaunchLead& lead, const LaunchAttempt& attempt, const Environment& environment)
      : environment_(environment), secrets_(environment) {
    secrets_.learn(Environment(lead.variables));
    secrets_.learn_arguments(attempt.arguments);
    for (const std::string& name : lead.unset_variables) shown_.environment[name] = std::nullopt;
    for (const auto& [name, value] : Environment(lead.variables)) shown_.environment[name] = value;
    for (const auto& [name, value] : attempt.variables) shown_.environment[name] = value;
    add_variables();
    add_words(with_own_paths(lead.words, lead));
    Strings arguments = with_own_paths(attempt.arguments, lead);
    arguments.insert(arguments.end(), lead.kept_arguments.begin(), lead.kept_arguments.end());
    shown_.arguments = add_words(std::move(arguments));
    shown_.command = join(line_, " ");
  }

  ShownLaunch take() { return std::move(shown_); }

 private:
  bool is_secret(const std::string& label, const std::string& value) const {
    const std::string labelled = label + "=" + value;
    return (labels_a_secret(label) && !value.empty() && !is_path(value)) ||
           contains(value, mask_text) || secrets_.masked(labelled) != labelled;
  }

  // An unset one must stop the command: an empty key leaves a server open to all.
  std::string stand_in(const std::string& label, const std::string& value) {
    for (const auto& [name, own] : environment_) {
      if (own == value && is_shell_name(name) && Secrets::is_secret_name(name) &&
          (name == label || !shown_.environment.contains(name))) {
        if (shown_.environment.contains(name)) add_once(shown_.secret_variables, name);
        return fmt::format("\"${{{}:?}}\"", name);
      }
    }
    std::string base = upper_case(join(split(label, "-."), "_"));
    if (!is_shell_name(base)) base = "SECRET";
    std::string name = base;
    for (int count = 2; has(shown_.secret_variables, name); ++count)
      name = fmt::format("{}_{}", base, count);
    shown_.secret_variables.push_back(name);
    return fmt::format("\"${{{}:?}}\"", name);
  }

  void add_variables() {
    Strings settings;
    bool needs_env = false;
    for (auto& [name, value] : shown_.environment) {
      needs_env = needs_env || !value || !is_shell_name(name);
      if (!value) {
        line_.insert(line_.end(), {"-u", exact_shell_word(name)});
      } else if (is_secret(name, *value)) {
        settings.push_back(exact_shell_word(name) + "=" + stand_in(name, *value));
        value = mask_text;
      } else {
        settings.push_back(exact_shell_word(name) + "=" + exact_shell_word(*value));
      }
    }
    if (needs_env) line_.insert(line_.begin(), "env");
    line_.insert(line_.end(), settings.begin(), settings.end());
  }

  // Gives them as they may be shown.
  Strings add_words(Strings words) {
    std::string label;
    for (std::string& word : words) {
      std::string start;  // This is no part of the value.
      if (is_option_name(word)) {
        label = word.substr(0, word.find('='));
        start = word.substr(0, label.size() + 1);
      }
      const std::string value = word.substr(start.size());
      if (value.empty() || !is_secret(label, value)) {
        line_.push_back(exact_shell_word(word));
        continue;
      }
      line_.push_back((start.empty() ? "" : exact_shell_word(start)) + stand_in(label, value));
      const std::string masked = secrets_.masked(value);
      word = start + (masked != value ? masked : std::string(mask_text));
    }
    return words;
  }

  const Environment& environment_;
  Secrets secrets_;
  Strings line_;
  ShownLaunch shown_;
};

}  // namespace

LaunchLead with_variables(LaunchLead lead, const std::map<std::string, std::string>& variables) {
  const Environment own(lead.variables);
  for (const auto& [name, value] : variables) {
    if (!own.find(name) && !has(lead.unset_variables, name))
      lead.variables.push_back(name + "=" + value);
  }
  return lead;
}

LaunchLead lead_for(const std::string& name, const Model& model, const Manifest& engine,
                    const FixGuide& guide, const Environment& environment) {
  const bool is_cached_repository =
      split(name, "/").size() == 2 && !contains(name, "://") && !exists(name);
  if (is_hub_address(name) ||
      (is_cached_repository && (model.format != "gguf" || !model.commit.empty()))) {
    const HubReference source =
        parse_hub_reference(is_hub_address(name) ? name : "hf://" + name, environment);
    return {.words = words_for_repository(source, model, engine.launch, guide.command)};
  }
  LaunchLead lead{.words = guide.command};
  lead.words.push_back(path_for_engine(name, model));
  return lead;
}

ShownLaunch show_launch(const LaunchLead& lead, const LaunchAttempt& attempt,
                        const Environment& environment) {
  return LaunchShower(lead, attempt, environment).take();
}

}  // namespace archreg
