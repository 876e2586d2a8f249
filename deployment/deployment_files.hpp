#pragma once

#include "deployment/survey.hpp"

namespace archreg {

struct DeploymentFile {
  std::string name;  // "-" is stdin.
  std::string bytes;
};

// Throws UsageError.
DeploymentFile load_deployment_file(const std::string& name);

// Adds the launches of manifests, compose files and scripts, in the order of the files. Throws
// UsageError for a file that cannot be read as any of them, or that has nothing to do with a
// launch.
void read_deployment_files(Survey& survey, const std::vector<DeploymentFile>& files);

// The same for a command line that starts a container or a shell, or that starts with an image.
// False if it does none of these.
bool read_deployment_command(Survey& survey, const Strings& typed);

}  // namespace archreg
