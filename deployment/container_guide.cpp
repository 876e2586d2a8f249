#include "deployment/container_guide.hpp"

#include <fnmatch.h>

#include <cstring>

#include "config/manifest_section.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

StockImage stock_image_in(const YamlDocument& document, const YAML::Node& node,
                          const std::string& usual_recipe) {
  const ManifestSection row(
      document, node,
      {"names", "tag", "recipe", "entry_point", "changed_in", "older_entry_point", "folder"});
  row.require("names");
  return {row.names("names"),
          Pattern(row, "tag"),
          node["recipe"] ? row.text("recipe") : usual_recipe,
          row.texts("entry_point"),
          row.text("changed_in"),
          row.texts("older_entry_point"),
          row.text("folder")};
}

ContainerGuide guide_of(const std::shared_ptr<const Manifest>& engine) {
  const std::string file = parent_folder(engine->file) + "/containers.yaml";
  const YamlDocument document(exists(file) ? YamlDocument::read_text(file, "guide") : "{}", file);
  const ManifestSection top(
      document, document.root(),
      {"images", "other_tags", "hints", "command", "telltales", "other_servers", "other_commands",
       "helpers", "companions", "variables", "labels", "set_aside", "code", "not_code",
       "host_counts"});
  ContainerGuide guide{engine,
                       {},
                       Pattern(top, "other_tags"),
                       top.names("hints"),
                       top.texts("command"),
                       top.names("telltales"),
                       top.names("other_servers"),
                       top.names("other_commands"),
                       top.names("helpers"),
                       top.names("companions"),
                       top.names("variables"),
                       top.names("labels"),
                       top.names("set_aside"),
                       top.names("code"),
                       top.names("not_code"),
                       top.names("host_counts")};
  for (const YAML::Node& node : document.root()["images"]) {
    guide.images.push_back(stock_image_in(document, node, guide.usual_recipe()));
  }
  // A library that many programs use says nothing by its name.
  if (guide.hints.empty() && !engine->is_last_resort) guide.hints = {lower_case(engine->kind)};
  if (guide.command.empty()) {
    guide.command = {engine->programs[0]};
    if (!engine->launch.subcommands.empty()) guide.command.push_back(engine->launch.subcommands[0]);
  }
  guide.variables.push_back(engine->variable_prefix() + "*");
  std::ranges::copy(engine->variables, std::back_inserter(guide.variables));
  return guide;
}

}  // namespace

ImageName ImageName::of(std::string_view image) {
  image = image.substr(0, image.find('@'));
  const std::size_t colon = image.rfind(':');
  if (colon == image.npos || contains(image.substr(colon), "/")) return {lower_case(image), ""};
  return {lower_case(image.substr(0, colon)), std::string(image.substr(colon + 1))};
}

Strings StockImage::entry_point_of(const std::string& version) const {
  const bool is_older = !version.empty() && strverscmp(version.c_str(), changed_in.c_str()) < 0;
  return is_older ? older_entry_point : entry_point;
}

// A mirror puts its own host and folders before the name.
const StockImage* ContainerGuide::stock_image(const ImageName& image) const {
  const auto found = std::ranges::find_if(images, [&](const StockImage& each) {
    return each.tag.find(image.tag) && std::ranges::any_of(each.names, [&](const auto& name) {
             return ("/" + image.repository).ends_with("/" + name);
           });
  });
  return found != images.end() ? &*found : nullptr;
}

bool ContainerGuide::is_hinted_by(std::string_view text) const {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(hints, [&](const std::string& hint) { return contains(lower, hint); });
}

bool ContainerGuide::reads_variable(const std::string& name) const {
  return is_listed(variables, name);
}

ContainerGuides read_container_guides(const Manifests& adapters) {
  ContainerGuides guides;
  for (const auto& adapter : adapters) {
    if (!adapter->programs.empty() &&
        (!adapter->launch.model_options.empty() || !adapter->launch.subcommands.empty()))
      guides.push_back(guide_of(adapter));
  }
  return guides;
}

bool is_listed(const Strings& list, const std::string& name) {
  const std::string plain = name.starts_with('-') ? replace_all(name, "_", "-") : name;
  return std::ranges::any_of(list, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), plain.c_str(), 0) == 0;
  });
}

}  // namespace archreg
