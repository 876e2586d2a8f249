#pragma once

#include "deployment/survey.hpp"
#include "deployment/yaml_tree.hpp"

namespace archreg {

bool is_compose_file(const Yaml& document);

// A service that names no image, or stands in an override file, changes the earlier one of its
// name.
void read_compose_files(Survey& survey, const std::vector<Yaml>& documents);

}  // namespace archreg
