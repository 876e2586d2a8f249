#pragma once

#include <vector>

#include "registry/catalog/catalog.hpp"

namespace archreg {

// Failures and warnings with one cause and one culprit.
struct FailureGroup {
  const Diagnosis* example = nullptr;
  Strings plugins;
  Strings architectures;
};

// Errors first. `plugin_id` is empty for all plugins.
std::vector<FailureGroup> group_failures(const Catalog& catalog, const std::string& plugin_id);

}  // namespace archreg
