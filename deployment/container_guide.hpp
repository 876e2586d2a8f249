#pragma once

#include "config/manifest.hpp"
#include "diagnosis/pattern.hpp"

namespace archreg {

struct ImageName {
  std::string repository;  // With its registry, in small letters.
  std::string tag;

  static ImageName of(std::string_view image);
};

// An image that the engine's own makers publish.
struct StockImage {
  Strings names;
  Pattern tag;  // Its first group is the version, if it names one.
  std::string recipe;
  Strings entry_point;
  std::string changed_in;  // Before this version, it had the older entry point.
  Strings older_entry_point;
  std::string folder;

  Strings entry_point_of(const std::string& version) const;
};

// An adapter's containers.yaml: how its engine appears in deployment files. docs/adapters.md
// describes each key. Among options, "$NAME" is a variable, and "*" stands for any text.
struct ContainerGuide {
  std::shared_ptr<const Manifest> engine;
  std::vector<StockImage> images;
  Pattern other_tags;  // Its first group is the version in the name of another image.
  Strings hints;
  Strings command;
  Strings telltales;
  Strings other_servers;
  Strings other_commands;
  Strings helpers;
  Strings companions;
  Strings variables;
  Strings labels;
  Strings set_aside;
  Strings code;
  Strings not_code;
  Strings host_counts;

  std::string usual_recipe() const {
    return engine->recipes.empty() ? lower_case(engine->kind) : engine->recipes[0].name;
  }
  const StockImage* stock_image(const ImageName& image) const;
  bool is_hinted_by(std::string_view text) const;
  bool reads_variable(const std::string& name) const;
};

using ContainerGuides = std::vector<ContainerGuide>;

// One for each adapter that has a program, with or without the file. Throws UsageError.
ContainerGuides read_container_guides(const Manifests& adapters);

// Whether one of a guide's lists has this option, or this "$NAME".
bool is_listed(const Strings& list, const std::string& name);

}  // namespace archreg
