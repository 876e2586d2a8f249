#pragma once

#include "deployment/commands.hpp"

namespace archreg {

struct ContainerCommand {
  std::optional<Strings> entry_point;  // Without this, it is the image's.
  Strings arguments;
  FileLine place;
  std::string hints;  // Other text that may tell the engine, such as a workload's name.
  std::optional<CommandInput> input;
};

// Adds the launches of a container. If it may be an engine's, and none can be read, that is added.
void read_container(Survey& survey, ContainerCommand command, Site site);

// The engine that an image's name tells, if it is not that of a router or the like.
const ContainerGuide* engine_of_image(const Survey& survey, const std::string& image);

// The engine that has one of these options to itself.
const ContainerGuide* engine_of_arguments(const Survey& survey, const Strings& arguments);

}  // namespace archreg
