#include "config/manifest.hpp"

#include <fmt/format.h>

#include "config/engine_release.hpp"
#include "config/manifest_section.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {

namespace {

Strings phrases(const ManifestSection& section, const std::string& key) {
  Strings all = section.texts(key);
  for (const std::string& phrase : all) {
    if (phrase.size() < 5) section.refuse(key, "a phrase needs at least 5 characters");
  }
  return all;
}

Strings commands_in(const ManifestSection& launch) {
  Strings all = launch.texts("commands");
  for (const std::string& command : all) {
    if (split(command, " ", EmptyPieces::keep).size() != 2)
      launch.refuse("commands", "each is a program and its subcommand, as in [orchid serve]");
  }
  return all;
}

// The absolute path, or an empty one if the key is absent.
std::string file_named_by(const ManifestSection& section, const std::string& key,
                          const std::string& folder) {
  if (section.text(key).empty()) return "";
  std::string path = absolute_path(section.text(key), folder);
  if (!is_regular_file(path)) section.refuse(key, path + " is no file");
  return path;
}

Strings read_stages(const ManifestSection& section) {
  const Strings listed = section.names("stages");
  Strings stages = usual_stages();
  for (const std::string& stage : stages) {
    if (!has(listed, stage))
      section.refuse("stages", fmt::format("{} is needed; an adapter may waive it", stage));
  }
  stages.insert(stages.end(), {"memory", "serving"});
  for (const std::string& stage : listed) section.check_choice("stages", stage, stages);
  std::erase_if(stages, [&](const std::string& stage) { return !has(listed, stage); });
  return stages;
}

std::vector<Recipe> recipes_in(const YamlDocument& document, const ManifestSection& top) {
  const YAML::Node node = document.root()["install"];
  if (!node) return {};
  if (!node.IsMap()) top.refuse("install", "expected lines of NAME: INSTALLER PACKAGE [WORD]...");
  Strings names;
  for (const auto& entry : node) names.push_back(entry.first.Scalar());
  const ManifestSection section(document, node, names);
  std::vector<Recipe> recipes;
  for (const std::string& name : names) {
    if (!is_package_name(name)) section.refuse(name, "a name has small letters, digits and . _ -");
    Strings words = split(section.text(name), " \t\n");
    if (words.size() < 2 || !is_package_name(words[1]))
      section.refuse(
          name,
          "expected INSTALLER PACKAGE [WORD]..., with the package's bare name in small letters");
    section.check_choice(name, words[0], {"uv", "conda"});
    recipes.push_back({name, std::move(words)});
  }
  return recipes;
}

}  // namespace

Manifest parse_manifest(std::string text, const std::string& file) {
  const YamlDocument document(std::move(text), file);
  const ManifestSection top(
      document, document.root(),
      {"runtime",        "adapter",         "formats", "runs_model_code", "programs",
       "installed_with", "package",         "library", "library_folders", "bundled_with",
       "variables",      "shown_variables", "errors",  "launch",          "install",
       "control",        "last_resort",     "stages",  "fixes",           "hub"});
  const std::string folder = parent_folder(file);
  Manifest manifest{.kind = file_name(folder), .file = file};

  const std::string runtime = top.one_of("runtime", {"python", "native"});
  manifest.is_native = runtime == "native";
  top.require("adapter");
  manifest.adapter = absolute_path(top.text("adapter"), folder);
  if (const char* extension = manifest.is_native ? ".so" : ".py";
      !manifest.adapter.ends_with(extension)) {
    top.refuse("adapter",
               fmt::format("the adapter of a {} engine is a {} file", runtime, extension));
  }
  if (!is_regular_file(manifest.adapter)) top.refuse("adapter", manifest.adapter + " is no file");

  manifest.formats = top.names("formats");
  if (manifest.formats.empty()) top.refuse("formats", "at least one format is needed");
  for (const std::string& format : manifest.formats) {
    top.check_choice("formats", format, {"huggingface", "mistral", "gguf"});
  }
  manifest.runs_model_code = top.flag("runs_model_code");
  if (document.root()["stages"]) manifest.stages = read_stages(top);
  manifest.programs = top.names("programs");
  manifest.installed_with = top.names("installed_with");
  manifest.package = top.text("package");
  if (manifest.is_native) top.require("library");
  manifest.library = top.text("library");
  manifest.library_folders = top.names("library_folders");
  manifest.bundled_with = top.names("bundled_with");
  manifest.variables = top.names("variables");
  manifest.shown_variables = top.names("shown_variables");
  manifest.recipes = recipes_in(document, top);

  // Only a refusal needs the table, so it is not read here.
  for (const std::string& name : top.texts("errors")) {
    const std::string& path = manifest.errors.emplace_back(absolute_path(name, folder));
    if (!is_regular_file(path)) top.refuse("errors", path + " is no file");
  }
  manifest.control = file_named_by(top, "control", folder);
  manifest.fixes = file_named_by(top, "fixes", folder);
  manifest.hub = read_hub_syntax(document);
  manifest.is_last_resort = top.flag("last_resort");
  if (const YAML::Node node = document.root()["launch"]) {
    const ManifestSection launch(
        document, node,
        {"subcommands", "modules", "model_options", "revision_options", "hub_options",
         "hub_file_options", "usual_quant", "settings_options", "folder_options",
         "projector_option", "unread_options", "programs", "ready", "stopping", "logged_model",
         "guide", "port", "commands"});
    manifest.launch = {launch.names("subcommands"),
                       launch.names("modules"),
                       launch.names("model_options"),
                       launch.names("revision_options"),
                       launch.names("hub_options"),
                       launch.names("hub_file_options"),
                       launch.names("usual_quant"),
                       launch.names("settings_options"),
                       launch.names("folder_options"),
                       launch.text("projector_option"),
                       launch.names("unread_options"),
                       launch.names("programs"),
                       phrases(launch, "ready"),
                       phrases(launch, "stopping"),
                       launch.text("logged_model"),
                       file_named_by(launch, "guide", folder),
                       launch.text("port")};
    manifest.launch.commands = commands_in(launch);
  }
  return manifest;
}

const Recipe& recipe_named(const std::string& name, const Manifests& adapters) {
  Strings names;
  for (const auto& manifest : adapters) {
    for (const Recipe& recipe : manifest->recipes) {
      if (recipe.name == name) return recipe;
      add_once(names, recipe.name);
    }
  }
  throw UsageError(fmt::format("archreg can install {}, but not '{}'", join(names, ", "), name));
}

Manifests read_manifests(const Strings& folders, const Strings& wanted) {
  Manifests manifests;
  Strings kinds;
  for (const std::string& folder : folders) {
    for (const std::string& kind : list_folder(folder).value_or(Strings{})) {
      const std::string file = join({folder, kind, "engine.yaml"}, "/");
      // Hidden folders are drafts, or the versions behind a mounted volume's links.
      if (kind.starts_with('.') || has(kinds, lower_case(kind))) continue;
      if (!wanted.empty() && !has(wanted, lower_case(kind))) continue;
      if (!exists(file) && errno != EACCES) continue;
      if (kind.find_first_of("=:, ") != std::string::npos || has({"native", "folder"}, kind)) {
        throw UsageError(
            fmt::format("{}: '{}' cannot be an engine's kind; rename the folder", file, kind));
      }
      kinds.push_back(lower_case(kind));
      manifests.push_back(std::make_shared<const Manifest>(
          parse_manifest(YamlDocument::read_text(file, "manifest"), file)));
    }
  }
  return manifests;
}

}  // namespace archreg
