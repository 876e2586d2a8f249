#include "model/hub_cache.hpp"

#include <fmt/format.h>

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

struct CachedName {
  explicit CachedName(const std::string& name) {
    const std::size_t colon = name.find(':');
    if (colon != std::string::npos) quant = name.substr(colon + 1);
    id = name.substr(0, colon);
    if (const std::size_t at = id.find('@'); at != std::string::npos) {
      revision = id.substr(at + 1);
      id.resize(at);
    }
    if (quant == "latest") quant.clear();
  }

  std::string id;
  std::string revision = "main";
  std::string quant;
};

// Before it took up the hub's layout, llama.cpp kept one folder, with a manifest for each tag.
std::string find_in_flat_cache(const CachedName& name, const Environment& environment) {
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
    const Json::json_pointer place("/ggufFile/rfilename");
    const Json manifest = parse_json(*text).value_or(Json());
    if (!manifest.contains(place) || !manifest[place].is_string()) {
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

}  // namespace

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
  const auto commit = read_file(repository + "/refs/" + revision, 256);
  std::string folder = repository + "/snapshots/" + std::string(trim(commit.value_or(revision)));
  if (is_folder(folder) && !folder.ends_with('/') && !contains(revision, "..")) return folder;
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
  const CachedName parts(name);
  if (name.starts_with("hf.co/"))
    throw UsageError(name + " does not exist; on the hub it is hf://" + name.substr(6));
  if (!is_hub_name(parts.id)) throw UsageError(name + " does not exist");
  const std::string cache = hub_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub", environment);
  Strings folders{cache};
  if (const std::string own = environment.get("LLAMA_CACHE"); !own.empty()) {
    folders.insert(parts.quant.empty() ? folders.end() : folders.begin(), absolute_path(own));
  }
  std::string first_refusal;
  for (const std::string& folder : folders) {
    const std::string repository = folder + "/models--" + replace_all(parts.id, "/", "--");
    if (!is_folder(repository)) continue;
    try {
      return model_in_snapshot(snapshot_of(repository, parts.revision), parts.quant,
                               "the cached " + parts.id);
    } catch (const UsageError& error) {
      if (first_refusal.empty()) first_refusal = error.what();
    }
  }
  if (std::string path = find_in_flat_cache(parts, environment); !path.empty()) return path;
  if (!first_refusal.empty()) throw UsageError(first_refusal);
  refuse_uncached(name, parts.id, cache);
}

}  // namespace archreg
