#include "support/environment.hpp"

#include <unistd.h>

#include "support/files.hpp"
#include "support/set_aside.h"

namespace archreg {

Environment::Environment(const Strings& assignments) {
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) continue;
    variables_.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
}

Environment Environment::of_user() {
  constexpr std::string_view prefix = ARCHREG_SET_ASIDE_PREFIX;
  Strings assignments;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    assignments.emplace_back(assignment.substr(assignment.starts_with(prefix) ? prefix.size() : 0));
  }
  return Environment(assignments);
}

std::optional<std::string> Environment::find(const std::string& name) const {
  const auto found = variables_.find(name);
  if (found == variables_.end()) return std::nullopt;
  return found->second;
}

Strings Environment::assignments() const {
  Strings result;
  for (const auto& [name, value] : variables_) result.push_back(name + "=" + value);
  return result;
}

std::optional<std::string> Environment::find_program(const std::string& name) const {
  if (contains(name, "/")) return name;
  const std::string search = find("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string& folder : split(search, ":", EmptyPieces::keep)) {
    std::string path = (folder.empty() ? "." : folder) + "/" + name;
    if (access(path.c_str(), X_OK) == 0 && is_regular_file(path)) return path;
  }
  return std::nullopt;
}

}  // namespace archreg
