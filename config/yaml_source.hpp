#pragma once

#include <string>

#include "config/options.hpp"

namespace archreg {

// Reads settings from YAML, of which JSON is a subset. `name` stands for the text in messages.
// Throws UsageError.
Layer parse_yaml_settings(std::string text, const std::string& name,
                          const std::string& base_folder);
Layer read_settings_file(const std::string& path);

}  // namespace archreg
