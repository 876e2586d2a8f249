#include "inspector/engine/manifest.hpp"

#include <fmt/format.h>

#include "config/yaml_document.hpp"
#include "inspector/protocol/record.hpp"
#include "inspector/runtime/runtime.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// Reads typed values from one mapping of a manifest.
class ManifestSection {
 public:
  ManifestSection(const YamlDocument& document, const YAML::Node& node, const Strings& keys)
      : document_(document), node_(node) {
    document_.check_keys(node_, keys);
  }

  [[noreturn]] void refuse(const std::string& key, const std::string& problem) const {
    throw UsageError(origin(key) + ": " + problem);
  }

  void require(const std::string& key) const {
    if (!node_[key]) refuse(key, "this key is needed");
  }

  std::string text(const std::string& key) const {
    return node_[key] ? YamlDocument::scalar(node_[key], origin(key)) : "";
  }

  std::string one_of(const std::string& key, const Strings& choices) const {
    require(key);
    check_choice(key, text(key), choices);
    return text(key);
  }

  bool flag(const std::string& key) const {
    bool value = false;
    if (node_[key] && !YAML::convert<bool>::decode(node_[key], value)) {
      refuse(key, "expected true or false");
    }
    return value;
  }

  // One name alone stands for a list of one.
  Strings names(const std::string& key) const {
    if (!node_[key] || node_[key].IsNull()) return {};
    Strings items;
    if (!node_[key].IsSequence()) items.push_back(text(key));
    for (const YAML::Node& item : node_[key]) {
      items.push_back(YamlDocument::scalar(item, document_.place(item) + ": " + key));
    }
    for (const std::string& item : items) {
      if (!is_valid_name(item) || contains(item, " ")) {
        refuse(key,
               fmt::format("'{}' is not one name; write a list as [a, b]", item.substr(0, 64)));
      }
    }
    return items;
  }

  void check_choice(const std::string& key, const std::string& value,
                    const Strings& choices) const {
    if (has(choices, value)) return;
    refuse(key, fmt::format("expected one of {}, not '{}'", join(choices, ", "), value));
  }

 private:
  // An absent key is placed where its mapping starts.
  std::string origin(const std::string& key) const {
    for (const auto& entry : node_) {
      if (entry.first.Scalar() == key) return document_.place(entry.first) + ": " + key;
    }
    return document_.place(node_) + ": " + key;
  }

  const YamlDocument& document_;
  const YAML::Node node_;
};

}  // namespace

Manifest parse_manifest(std::string text, const std::string& file) {
  const YamlDocument document(std::move(text), file);
  const ManifestSection top(
      document, document.root(),
      {"runtime", "adapter", "formats", "runs_model_code", "programs", "installed_with", "package",
       "library", "library_folders", "variables", "shown_variables"});
  const std::string folder = parent_folder(file);
  Manifest manifest{.kind = file_name(folder), .file = file};

  const Runtime& python = python_runtime();
  const Runtime& native = native_runtime();
  manifest.runtime =
      top.one_of("runtime", {python.name, native.name}) == native.name ? &native : &python;
  top.require("adapter");
  manifest.adapter = absolute_path(top.text("adapter"), folder);
  if (!manifest.adapter.ends_with(manifest.runtime->adapter_extension)) {
    top.refuse("adapter", fmt::format("the adapter of a {} engine is a {} file",
                                      manifest.runtime->name, manifest.runtime->adapter_extension));
  }
  if (!is_regular_file(manifest.adapter)) top.refuse("adapter", manifest.adapter + " is no file");

  manifest.formats = top.names("formats");
  if (manifest.formats.empty()) top.refuse("formats", "at least one format is needed");
  for (const std::string& format : manifest.formats) {
    top.check_choice("formats", format, {"huggingface", "mistral", "gguf"});
  }
  manifest.runs_model_code = top.flag("runs_model_code");
  manifest.programs = top.names("programs");
  manifest.installed_with = top.names("installed_with");
  manifest.package = top.text("package");
  if (manifest.runtime == &native) top.require("library");
  manifest.library = top.text("library");
  manifest.library_folders = top.names("library_folders");
  manifest.variables = top.names("variables");
  manifest.shown_variables = top.names("shown_variables");
  return manifest;
}

Manifests read_manifests(const Strings& folders) {
  Manifests manifests;
  Strings kinds;
  for (const std::string& folder : folders) {
    for (const std::string& kind : list_folder(folder).value_or(Strings{})) {
      const std::string file = join({folder, kind, "engine.yaml"}, "/");
      // Hidden folders are drafts, or the versions behind a mounted volume's links.
      if (kind.starts_with('.') || has(kinds, lower_case(kind))) continue;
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
