#pragma once

#include "deployment/survey.hpp"

namespace archreg {

// What a Dockerfile's last stage makes of the image that it is built on.
struct BuiltImage {
  std::string base;
  Variables variables;
  std::string folder;
  std::vector<Mount> copies;
  Strings installed;  // As in a Site.
  std::optional<Strings> entry_point;
  Strings arguments;
};

// `context` is the folder that files are copied from.
BuiltImage read_dockerfile(Survey& survey, const std::string& text, const std::string& file,
                           const std::string& context, const Variables& build_arguments);

}  // namespace archreg
