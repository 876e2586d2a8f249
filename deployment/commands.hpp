#pragma once

#include "deployment/survey.hpp"

namespace archreg {

struct CommandInput {
  std::string text;
  TextOrigin origin;
};

struct StartedCommand {
  Strings words;
  FileLine place;
  std::optional<CommandInput> input;  // A here-document, or what a pipe gives it.
};

// Follows a command through wrappers, shells and containers, and adds the launches that it leads
// to.
void read_command(Survey& survey, StartedCommand command, Site site);

// The engine whose launch, or whose image, some line of `text` seems to hold.
const ContainerGuide* engine_mentioned_in(const Survey& survey, const std::string& text);

// For `pip install` and its kin. "-U " comes before each of an upgrade, and "-r " before a list of
// packages that cannot be read.
Strings packages_installed_by(Survey& survey, const Strings& words, const Site& site);

}  // namespace archreg
