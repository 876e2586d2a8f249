#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace archreg {

// One value as the user wrote it, from any source.
struct RawValue {
  std::string text;
  std::string id;           // Only a file can give an engine or a plugin an id.
  std::string origin;       // For messages: "--timeout", "ARCHREG_TIMEOUT", "a.yaml:3: timeout".
  std::string base_folder;  // Relative paths start here; empty for the working folder.
  std::string home;         // What "~" means.
};

// What one source sets, by key. A list may be set and empty.
struct RawSetting {
  std::string origin;
  std::vector<RawValue> values;
};
using Layer = std::map<std::string, RawSetting>;

enum class Shape { single, list, flag };

// Who an option is for. Those that shape an inspection cannot be sent to a daemon.
enum class Scope { inspection, client, daemon };

// One row defines a setting's key, flag, variable and validation.
struct Option {
  std::string_view key;
  std::string_view flag;
  std::string_view value_name;
  Shape shape;
  Scope scope;
  std::string_view help;
  void (*apply)(Settings&, const RawValue&);  // Throws UsageError.

  std::string variable() const { return "ARCHREG_" + upper_case(key); }
};

std::span<const Option> options();
const Option* find_option(std::string_view key);

// Absolute, with "~" expanded.
std::string resolve_path(const RawValue& value);

}  // namespace archreg
