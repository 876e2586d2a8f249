#include "diagnosis/package_pins.hpp"

#include "support/files.hpp"

namespace archreg {
namespace {

std::string normalised(std::string_view name) { return join(split(lower_case(name), "-_."), "_"); }

// The version in the name of the package's "name-version.dist-info", and that folder.
std::pair<std::string, std::string> distribution_of(const InstalledPackage& package) {
  for (const std::string& name : list_folder(package.folder).value_or(Strings{})) {
    const std::size_t dash = name.find('-');
    if (name.ends_with(".dist-info") &&
        normalised(name.substr(0, dash)) == normalised(package.name)) {
      return {name.substr(dash + 1, name.rfind('.') - dash - 1), package.folder + "/" + name};
    }
  }
  return {};
}

Strings requirements_in(const std::string& metadata) {
  constexpr std::string_view label = "Requires-Dist: ";
  Strings found;
  for (const std::string& line : split(metadata, "\r\n")) {
    if (line.starts_with(label) && !contains(line, "extra"))
      found.push_back(line.substr(label.size()));
  }
  return found;
}

// "2.5.0+cpu" and "2.5" are one release.
std::string release_of(const std::string& version) {
  std::string release = version.substr(0, version.find('+'));
  while (release.ends_with(".0")) release.resize(release.size() - 2);
  return release;
}

}  // namespace

std::string requirement_for(const std::string& distribution, const Strings& requirements) {
  for (const std::string& line : requirements) {
    std::string requirement = join(split(line.substr(0, line.find(';')), " ()"), "");
    const std::string name = requirement.substr(0, requirement.find_first_of("=<>~![@"));
    if (normalised(name) == normalised(distribution)) return requirement;
  }
  return {};
}

InstalledPackage installed_package_of(const std::string& file) {
  constexpr std::string_view marker = "-packages/";
  const std::size_t at = file.rfind(marker);
  if (at == std::string::npos) return {};
  const std::size_t start = at + marker.size();
  return {file.substr(0, start - 1), file.substr(start, file.find_first_of("/.", start) - start)};
}

std::string interpreter_of(const Strings& frames) {
  for (const std::string& frame : frames) {
    const std::string folder = installed_package_of(frame).folder;
    const std::size_t library = folder.rfind("/lib/python3");
    if (library != std::string::npos && folder.ends_with("site-packages") &&
        !contains(folder, "/.local/")) {
      return folder.substr(0, library) + "/bin/python";
    }
  }
  return "python";
}

bool Pin::is_broken() const {
  const std::size_t at = requirement.find("==");
  return at != std::string::npos && !installed.empty() && !contains_any(requirement, {"*", ","}) &&
         release_of(requirement.substr(at + 2)) != release_of(installed);
}

std::optional<Pin> pin_behind(const PythonException& exception, bool may_read_files) {
  const InstalledPackage needed = installed_package_of(exception.site);
  if (needed.name.empty()) return std::nullopt;
  for (auto frame = exception.frames.rbegin(); frame != exception.frames.rend(); ++frame) {
    const InstalledPackage importer = installed_package_of(*frame);
    if (importer.name.empty() || !frame->ends_with(" in <module>")) continue;
    if (importer.name == needed.name) return std::nullopt;  // It broke by itself.
    Pin pin{.package = importer.name, .needed = needed.name};
    if (!may_read_files) return pin;
    const auto [version, folder] = distribution_of(importer);
    pin.version = version;
    pin.requirement =
        requirement_for(needed.name, requirements_in(read_file(folder + "/METADATA").value_or("")));
    pin.installed = distribution_of(needed).first;
    return pin;
  }
  return std::nullopt;
}

}  // namespace archreg
