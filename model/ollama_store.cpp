#include "model/ollama_store.hpp"

#include <fmt/format.h>

#include "config/load.hpp"
#include "model/ollama_layers.hpp"
#include "model/problem.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr const char* ollama_host = "ollama.com";
constexpr const char* older_ollama_host = "registry.ollama.ai";

// Host, namespace, name and tag: the path of a manifest.
Strings ollama_parts(const std::string& name) {
  Strings parts = split(name, "/", EmptyPieces::keep);
  if (parts.empty()) parts.emplace_back();
  const Strings last = split(parts.back(), ":", EmptyPieces::keep);
  parts.pop_back();
  if (parts.empty()) parts.emplace_back("library");
  if (parts.size() == 1) parts.insert(parts.begin(), older_ollama_host);
  parts.insert(parts.end(), last.begin(), last.end());
  if (last.size() == 1) parts.emplace_back("latest");
  const auto is_bad = [](const std::string& part) {
    return !is_valid_name(part) || part.starts_with('.');
  };
  if (parts.size() != 4 || std::ranges::any_of(parts, is_bad)) {
    throw UsageError("expected ollama://NAME[:TAG], not 'ollama://" + name + "'");
  }
  return parts;
}

// The user's own store, and those of the service that Ollama's installer and distributions set up.
Strings ollama_stores(const Environment& environment) {
  // Ollama takes spaces and quotes off its variables.
  const Strings named = split(trim(environment.get("OLLAMA_MODELS")), "\"'");
  if (!named.empty()) return {absolute_path(named[0])};
  return {home_folder(environment) + "/.ollama/models", "/usr/share/ollama/.ollama/models",
          "/var/lib/ollama"};
}

// Ollama's names ignore case. This gives an empty path, and perhaps advice, if there is none.
std::string find_in_tree(std::string path, const Strings& parts, std::string& advice) {
  for (const std::string& part : parts) {
    const auto names = list_folder(path);
    if (!names && errno == EACCES && advice.empty()) advice = path + " cannot be read by this user";
    if (!names) return "";
    auto found = std::ranges::find(*names, part);
    if (found == names->end()) found = std::ranges::find(*names, lower_case(part), lower_case);
    if (found == names->end()) {
      const Strings near = near_names(part, *names, 1);
      if (&part == &parts[2] && !near.empty() && advice.empty())
        advice = "did you mean '" + near[0] + "'?";
      if (&part == &parts[3] && !names->empty())
        advice = "its tags there are " + join(*names, ", ");
      return "";
    }
    path += "/" + *found;
  }
  return path;
}

// The newer tree holds links into the blobs. The older one stands in for a link that leads nowhere.
std::string find_manifest(const std::string& store, Strings parts, std::string& advice) {
  const std::string host = parts[0];
  const bool is_public = has({ollama_host, older_ollama_host}, lower_case(host));
  parts[0] = is_public ? ollama_host : replace_all(host, ":", "%3A");
  std::string link = find_in_tree(store + "/manifests-v2", parts, advice);
  if (is_regular_file(link)) return link;
  for (const std::string& each :
       is_public ? Strings{host, ollama_host, older_ollama_host} : Strings{host}) {
    parts[0] = each;
    if (std::string path = find_in_tree(store + "/manifests", parts, advice); !path.empty())
      return path;
  }
  return link;
}

}  // namespace

Model read_ollama_model(const std::string& name, const Environment& environment) {
  const std::string own_name = name.substr(name.find("//") + 2);
  const Strings parts = ollama_parts(own_name);
  const Strings stores = ollama_stores(environment);
  const std::string pull = "'ollama pull " + shell_word(own_name) + "'";
  std::string advice;
  for (const std::string& store : stores) {
    const std::string manifest = find_manifest(store, parts, advice);
    if (manifest.empty()) continue;
    Model model = model_from([&](Model& each) { read_ollama_layers(store, manifest, each); });
    if (model.problem && model.problem->cause == Cause::incomplete_model) {
      model.problem->remedy = fmt::format(
          "Run {}, or 'ollama create' if the model is your own. If the file stays as "
          "it is, run 'ollama rm {}' first.",
          pull, shell_word(own_name));
    }
    return model;
  }
  throw UsageError(fmt::format("{} is not in Ollama's store {}; {}", own_name, join(stores, " or "),
                               advice.empty() ? "run " + pull + ", or set OLLAMA_MODELS" : advice));
}

}  // namespace archreg
