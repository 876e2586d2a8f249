#pragma once

#include "deployment/kubernetes/cluster.hpp"

namespace archreg::kubernetes {

// A pod's template, with what its controller adds.
struct Pod {
  const Object& owner;
  Yaml spec;
  Yaml metadata;
  std::string role;  // Such as "leader", for its launches' names.
  Variables variables;
  Variables labels;
  std::vector<Mount> mounts;
  unsigned hosts = 1;
  bool is_operators = false;  // That may add variables of its own.
};

void read_pod(Survey& survey, Cluster& cluster, const Pod& pod);

// The two steps of that which have their own files.
void take_variables(Survey& survey, Cluster& cluster, const Pod& pod, const Yaml& container,
                    Site& site);
void take_gpus(Survey& survey, const Pod& pod, const Yaml& container, Site& site);

// Fills in each $(NAME) that the site has. "$$" is "$".
std::string expand_references(Survey& survey, const Yaml& node, const Site& site);

}  // namespace archreg::kubernetes
