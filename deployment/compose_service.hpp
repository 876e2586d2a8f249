#pragma once

#include "deployment/compose_text.hpp"
#include "deployment/yaml_tree.hpp"

namespace archreg {

struct ComposeService {
  std::string name;
  FileLine place;
  std::vector<Yaml> layers;  // What it extends, itself, and what overrides it.
  Yaml configs;
  std::shared_ptr<const Variables> project_variables;  // From the .env beside the file.
  std::string doubt;
};

inline std::vector<Yaml> one_or_many(const Yaml& node) {
  return node.is_list() || !node ? node.items() : std::vector{node};
}

// The caller's variables come before the project's.
VariableLookup compose_lookup(Survey& survey, const std::shared_ptr<const Variables>& project,
                              const FileLine& place);

// The host, as seen from the file that `node` is in.
Site host_of(const Yaml& node);

void read_service(Survey& survey, const ComposeService& service);

}  // namespace archreg
