#include "registry/model/hub_cache.hpp"

#include <fmt/format.h>

#include "config/load.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// huggingface_hub expands these itself, since they are often set where no shell does.
std::string expand_variables(std::string path, const Environment& environment) {
  for (auto each = std::make_reverse_iterator(environment.end());
       contains(path, "$") && each != std::make_reverse_iterator(environment.begin()); ++each) {
    path = replace_all(std::move(path), "${" + each->first + "}", each->second);
    path = replace_all(std::move(path), "$" + each->first, each->second);
  }
  return path;
}

std::string hub_cache_folder(const Environment& environment) {
  std::string folder = "~/.cache/huggingface/hub";
  std::string origin = "the hub cache";
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "/huggingface/hub"},
                                        {"HF_HOME", "/hub"},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HUB_CACHE", ""}}) {
    if (environment.get(variable).empty()) continue;
    folder = environment.get(variable) + below;
    origin = variable;
  }
  return resolve_path({.text = expand_variables(folder, environment),
                       .origin = origin,
                       .home = home_folder(environment)});
}

bool is_hub_name(const std::string& name) {
  const Strings parts = split(name, "/", EmptyPieces::keep);
  const auto is_allowed = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || contains("._-", std::string(1, static_cast<char>(byte)));
  };
  return parts.size() <= 2 && std::ranges::all_of(parts, [&](const std::string& part) {
           return !part.empty() && part[0] != '.' && std::ranges::all_of(part, is_allowed);
         });
}

}  // namespace

std::string snapshot_of(const std::string& repository, const std::string& revision) {
  const auto commit = read_file(repository + "/refs/" + revision, 256);
  std::string folder = repository + "/snapshots/" + std::string(trim(commit.value_or(revision)));
  if (is_folder(folder) && !folder.ends_with('/') && !contains(revision, "..")) return folder;
  const Strings snapshots = list_folder(repository + "/snapshots").value_or(Strings{});
  throw UsageError(
      fmt::format("{} has no snapshot of the revision '{}'; {}", repository, revision,
                  snapshots.empty() ? "download it" : "add @ and one of " + join(snapshots, ", ")));
}

std::string find_in_hub_cache(const std::string& name, const Environment& environment) {
  const std::size_t at = name.find('@');
  const std::string id = name.substr(0, at);
  if (!is_hub_name(id)) throw UsageError(name + " does not exist");
  const std::string cache = hub_cache_folder(environment);
  const std::string repository = cache + "/models--" + replace_all(id, "/", "--");
  if (is_folder(repository)) {
    return snapshot_of(repository, at == std::string::npos ? "main" : name.substr(at + 1));
  }
  const auto entries = list_folder(cache);
  if (!entries && errno == EACCES) {
    throw UsageError("cannot read the hub cache " + cache + ": " + error_text(EACCES));
  }
  Strings cached;
  for (const std::string& entry : entries.value_or(Strings{})) {
    if (entry.starts_with("models--")) cached.push_back(replace_all(entry.substr(8), "--", "/"));
  }
  const Strings near = near_names(id, cached, 1);
  const bool looks_like_file = !contains(id, "/") || id.ends_with(".json") || id.ends_with(".gguf");
  std::string advice = looks_like_file ? "" : "; 'hf download " + id + " config.json' is enough";
  if (!near.empty()) advice = "; did you mean '" + near[0] + "'?";
  throw UsageError(fmt::format("{} is no file or folder, and is not in the hub cache {}{}", name,
                               cache, advice));
}

}  // namespace archreg
