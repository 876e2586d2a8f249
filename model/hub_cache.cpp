#include "model/hub_cache.hpp"

#include <fmt/format.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "config/load.hpp"
#include "model/gguf_choice.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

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

// Before it took up the hub's layout, llama.cpp kept one folder, with a manifest for each tag.
std::string find_in_flat_cache(const HubName& name, const Environment& environment,
                               bool is_projector = false) {
  std::string folder = environment.get("LLAMA_CACHE");
  if (folder.empty()) {
    const std::string base = environment.get("XDG_CACHE_HOME");
    folder = (base.empty() ? home_folder(environment) + "/.cache" : base) + "/llama.cpp";
  }
  if (name.revision != "main") return "";
  for (const char* separator : {"_", "="}) {
    const std::string path =
        fmt::format("{}/manifest={}={}.json", folder, replace_all(name.id, "/", separator),
                    name.quant.empty() ? "latest" : name.quant);
    const auto text = read_file(path);
    if (!text) continue;
    const Json::json_pointer place(is_projector ? "/mmprojFile/rfilename" : "/ggufFile/rfilename");
    const Json manifest = parse_json(*text).value_or(Json());
    if (!manifest.contains(place) || !manifest[place].is_string()) {
      if (is_projector) return "";
      throw UsageError(path +
                       " names no GGUF; remove it, and have llama.cpp download the model again");
    }
    const std::string file = name.id + "/" + manifest[place].get<std::string>();
    return absolute_path(folder + "/" + replace_all(file, "/", "_"));
  }
  return "";
}

[[noreturn]] void refuse_uncached(const std::string& name, const std::string& id,
                                  const std::string& cache) {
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
  std::string advice = looks_like_file ? "" : "; to check it on the hub, give hf://" + name;
  if (!near.empty()) advice = "; did you mean '" + near[0] + "'?";
  throw UsageError(fmt::format("{} is no file or folder, and is not in the hub cache {}{}", name,
                               cache, advice));
}

std::string hub_cache_folder(const Environment& environment) {
  return hub_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub", environment);
}

// Its folders in huggingface_hub's cache and in llama.cpp's, of those that are there.
Strings cached_repositories(const std::string& id, bool is_for_gguf,
                            const Environment& environment) {
  Strings folders{hub_cache_folder(environment)};
  if (const std::string own = environment.get("LLAMA_CACHE"); !own.empty())
    folders.insert(is_for_gguf ? folders.begin() : folders.end(), absolute_path(own));
  for (std::string& folder : folders) folder += "/models--" + replace_all(id, "/", "--");
  std::erase_if(folders, std::not_fn(is_folder));
  return folders;
}

// Empty if there is none.
std::string find_snapshot(const std::string& repository, const std::string& revision) {
  const auto commit = read_file(repository + "/refs/" + revision, 256);
  std::string folder = repository + "/snapshots/" + std::string(trim(commit.value_or(revision)));
  return is_folder(folder) && !folder.ends_with('/') && !contains(revision, "..") ? folder : "";
}

std::optional<Download> download_in(const std::string& snapshot, const HubName& name,
                                    const FileChoice& choice) {
  Strings paths = list_folder(snapshot).value_or(Strings{});
  for (const std::string& path : ggufs_below(snapshot)) add_once(paths, path);
  const auto whole = [&](const std::string& path) { return snapshot + "/" + path; };
  // A link whose file was deleted is fetched again.
  std::erase_if(paths, [&](const std::string& path) { return !is_regular_file(whole(path)); });
  std::ranges::sort(paths);
  if (choice.part != FileChoice::Part::gguf) {
    if (is_gguf_folder(paths)) return std::nullopt;
    return Download{snapshot, "", is_whole_download(paths, choice.part)};
  }
  const ChosenGgufs chosen = choose_ggufs(paths, name.quant, choice, name.id);
  if (chosen.model.empty()) return std::nullopt;
  return Download{whole(chosen.model), chosen.projector.empty() ? "" : whole(chosen.projector),
                  chosen.is_first_choice && has_every_shard(paths, chosen.model)};
}

}  // namespace

HubName::HubName(const std::string& name) {
  const std::size_t colon = name.find(':');
  if (colon != std::string::npos) quant = name.substr(colon + 1);
  id = name.substr(0, colon);
  if (const std::size_t at = id.find('@'); at != std::string::npos) {
    revision = id.substr(at + 1);
    id.resize(at);
  }
  if (quant == "latest") quant.clear();
}

bool names_hub_repository(const std::string& name) {
  const std::string id = HubName(name).id;
  return contains(id, "/") && is_hub_name(id) && !exists(name) && errno != EACCES;
}

std::optional<Download> find_download(const HubName& name, const FileChoice& choice,
                                      const Environment& environment) {
  const bool is_for_gguf = choice.part == FileChoice::Part::gguf;
  for (const std::string& repository : cached_repositories(name.id, is_for_gguf, environment)) {
    const std::string snapshot = find_snapshot(repository, name.revision);
    if (auto found = snapshot.empty() ? std::nullopt : download_in(snapshot, name, choice))
      return found;
  }
  const std::string path = is_for_gguf ? find_in_flat_cache(name, environment) : "";
  if (path.empty() || !exists(path)) return std::nullopt;
  const std::string projector =
      choice.wants_projector ? find_in_flat_cache(name, environment, /*is_projector=*/true) : "";
  return Download{path, projector, projector.empty() || exists(projector)};
}

std::string hub_path(const Strings& variables, const std::string& below_home,
                     const Environment& environment) {
  RawValue path{.text = "~/.cache/huggingface/" + below_home,
                .origin = "HF_HOME",
                .home = home_folder(environment)};
  const auto take = [&](const std::string& variable, const std::string& below) {
    if (environment.get(variable).empty()) return;
    path.text = expand_variables(environment.get(variable) + below, environment);
    path.origin = variable;
  };
  take("XDG_CACHE_HOME", "/huggingface/" + below_home);
  take("HF_HOME", "/" + below_home);
  std::for_each(variables.rbegin(), variables.rend(),
                [&](const std::string& each) { take(each, ""); });
  return resolve_path(path);
}

bool is_hub_name(const std::string& name) {
  const Strings parts = split(name, "/", EmptyPieces::keep);
  const auto is_allowed = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || contains("._-", std::string(1, static_cast<char>(byte)));
  };
  return !name.empty() && parts.size() <= 2 &&
         std::ranges::all_of(parts, [&](const std::string& part) {
           return !part.empty() && part[0] != '.' && std::ranges::all_of(part, is_allowed);
         });
}

std::string snapshot_of(const std::string& repository, const std::string& revision) {
  if (std::string folder = find_snapshot(repository, revision); !folder.empty()) return folder;
  const Strings snapshots = list_folder(repository + "/snapshots").value_or(Strings{});
  throw UsageError(
      fmt::format("{} has no snapshot of the revision '{}'; {}", repository, revision,
                  snapshots.empty() ? "download it" : "add @ and one of " + join(snapshots, ", ")));
}

std::string model_in_snapshot(const std::string& snapshot, const std::string& quant,
                              const std::string& name) {
  Strings names = list_folder(snapshot).value_or(Strings{});
  std::ranges::copy(ggufs_below(snapshot), std::back_inserter(names));
  return quant.empty() && !is_gguf_folder(names) ? snapshot : choose_gguf(snapshot, quant, name);
}

std::string find_in_hub_cache(const std::string& name, const Environment& environment) {
  const HubName parts(name);
  if (name.starts_with("hf.co/"))
    throw UsageError(name + " does not exist; on the hub it is hf://" + name.substr(6));
  if (!is_hub_name(parts.id)) throw UsageError(name + " does not exist");
  std::string first_refusal;
  for (const std::string& repository :
       cached_repositories(parts.id, !parts.quant.empty(), environment)) {
    try {
      return model_in_snapshot(snapshot_of(repository, parts.revision), parts.quant,
                               "the cached " + parts.id);
    } catch (const UsageError& error) {
      if (first_refusal.empty()) first_refusal = error.what();
    }
  }
  if (std::string path = find_in_flat_cache(parts, environment); !path.empty()) return path;
  if (!first_refusal.empty()) throw UsageError(first_refusal);
  refuse_uncached(name, parts.id, hub_cache_folder(environment));
}

}  // namespace archreg
