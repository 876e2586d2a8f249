#include "deployment/mounts.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_address(const std::string& source) { return contains(source, "://"); }

// The deepest mount that holds `path`, and of equal ones the last.
const Mount* mount_of(const std::string& path, const std::vector<Mount>& mounts) {
  const Mount* best = nullptr;
  for (const Mount& each : mounts) {
    if ((path + "/").starts_with(each.target + "/") &&
        (best == nullptr || each.target.size() >= best->target.size()))
      best = &each;
  }
  return best;
}

std::string below(const Mount& mount, const std::string& path) {
  return path.substr(mount.target.size());
}

Reached through_given(const Mount& mount, const std::string& path) {
  const std::string here = mount.source + below(mount, path);
  if (is_address(here) || exists(here)) return {here};
  return {.why_not = fmt::format("--mount leads to {}, which does not exist", here),
          .mount_point = mount.target};
}

// A script may be run from any folder. The usual two are the caller's and its own.
Reached on_host(const std::string& path, const Site& site, const std::vector<Mount>& given) {
  if (const Mount* mount = mount_of(path, given)) return through_given(*mount, path);
  for (const std::string& here : {path, path_from(site.base, path)}) {
    if (is_known(here) && exists(here)) return {here};
  }
  return {.why_not = "this host has no such file", .mount_point = path};
}

}  // namespace

Mount parse_mount(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
    throw UsageError(fmt::format("--mount: expected PATH=HERE, such as /models=./models, not '{}'",
                                 text.substr(0, 200)));
  }
  const std::string source = text.substr(equals + 1);
  if (!is_address(source) && !exists(source))
    throw UsageError(fmt::format("--mount: {} does not exist", source));
  return {path_from("", text.substr(0, equals)),
          is_address(source) ? source : path_from("", absolute_path(source))};
}

std::string path_from(const std::string& folder, const std::string& path) {
  std::string whole = (std::filesystem::path(folder) / path).lexically_normal().string();
  if (whole.size() > 1 && whole.ends_with('/')) whole.pop_back();
  return whole;
}

Reached reach(const std::string& path, const Site& site, const std::vector<Mount>& given) {
  const std::string whole = path_from(site.folder, path);
  const auto written = site.written_files.find(whole);
  for (const std::string& each : {whole, path_from("", path)}) {
    const Mount* mount = mount_of(each, given);
    if (mount != nullptr && (written == site.written_files.end() || mount->target == each))
      return through_given(*mount, each);
  }
  if (written != site.written_files.end()) return {.content = written->second};
  if (!site.image) return on_host(whole, site, given);
  const Mount* mount = mount_of(whole, site.mounts);
  if (mount == nullptr) {
    return {.why_not = "it is in the image, or is made when the container runs",
            .mount_point = whole};
  }
  const std::string rest = below(*mount, whole);
  if (mount->files && mount->files->contains(rest)) return {.content = mount->files->at(rest)};
  if (is_address(mount->source)) return {mount->source + rest};
  if (mount->source.empty()) {
    return {.why_not = (mount->files ? "it is not in " : "it is in ") + mount->what,
            .mount_point = mount->target};
  }
  if (Reached found = on_host(mount->source + rest, site, given)) return found;
  return {.why_not = fmt::format("it is mounted from {}, which this host does not have",
                                 mount->source + rest),
          .mount_point = mount->target};
}

}  // namespace archreg
