#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "check/deployed/deployed_launch.hpp"
#include "deployment/deployment_files.hpp"

namespace archreg {

// Each launch of a file in one line: its place, its words with | between, and what else is known.
inline std::string launch_lines(const std::string& text, const Strings& callers_variables = {}) {
  static const ContainerGuides guides =
      read_container_guides(read_manifests({BUILD_FOLDER "/lib/archreg/adapters"}));
  Survey survey{.guides = guides, .caller = Environment(callers_variables)};
  try {
    read_deployment_files(survey, {{"-", text}});
  } catch (const UsageError& error) {
    return std::string("error: ") + error.what();
  }
  Strings lines;
  for (const FoundLaunch& found : survey.launches) {
    const DeployedLaunch launch = prepare_launch(survey, found, {});
    std::string& line = lines.emplace_back(
        fmt::format("{} {}", found.place.line, survey.unknowns.shown(join(found.arguments, "|"))));
    if (!launch.version.release.version.empty()) line += " on " + launch.version.release.text();
    if (launch.obstacle) line += " ! " + launch.obstacle->summary;
    for (const RehearsalTerms& terms : launch.terms) {
      if (terms.devices) line += fmt::format(" x{}", *terms.devices);
      if (terms.gpu) line += " " + terms.gpu->name;
      if (terms.shared_memory != shared_memory_of_host &&
          terms.shared_memory != shared_memory_of_container)
        line += fmt::format(" shm={}", terms.shared_memory.value_or(0));
      for (const auto& [name, value] : terms.variables)
        line += fmt::format(" {}={}", name, value.value_or(""));
    }
  }
  return join(lines, "\n");
}

struct LaunchCase {
  std::string text;
  std::string wanted;  // If this ends in "...", the lines only start with it.
};

inline void expect_launches(const std::vector<LaunchCase>& cases, const std::string& before = {}) {
  for (const auto& [text, wanted] : cases) {
    const std::string lines = launch_lines(before + text);
    const bool is_start = wanted.ends_with("...");
    EXPECT_EQ(is_start ? lines.substr(0, wanted.size() - 3) + "..." : lines, wanted) << text << "\n"
                                                                                     << lines;
  }
}

}  // namespace archreg
