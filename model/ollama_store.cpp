#include "model/ollama_store.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/load.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_ollama_manifest = 4 << 20;

// Host, namespace, name and tag: the path of a manifest.
Strings ollama_parts(const std::string& name) {
  Strings parts = split(name, "/", EmptyPieces::keep);
  if (parts.empty()) parts.emplace_back();
  const Strings last = split(parts.back(), ":", EmptyPieces::keep);
  parts.pop_back();
  if (parts.empty()) parts.emplace_back("library");
  if (parts.size() == 1) parts.insert(parts.begin(), "registry.ollama.ai");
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
std::string find_manifest(const std::string& store, const Strings& parts, std::string& advice) {
  std::string path = store + "/manifests";
  for (const std::string& part : parts) {
    const auto names = list_folder(path);
    if (!names && errno == EACCES && advice.empty()) advice = path + " cannot be read by this user";
    if (!names) return "";
    auto found = std::ranges::find(*names, part);
    if (found == names->end()) found = std::ranges::find(*names, lower_case(part), lower_case);
    if (found == names->end()) {
      const Strings near = near_names(part, *names, 1);
      if (&part == &parts[2] && !near.empty()) advice = "did you mean '" + near[0] + "'?";
      if (&part == &parts[3] && !names->empty())
        advice = "its tags there are " + join(*names, ", ");
      return "";
    }
    path += "/" + *found;
  }
  return path;
}

std::string blob_of_model(const std::string& manifest, const std::string& pull) {
  const auto text = read_file(manifest, largest_ollama_manifest);
  if (!text) throw UsageError("cannot read " + manifest + ": " + error_text(errno));
  const Json document = parse_json(*text).value_or(Json());
  if (!document.contains("layers"))
    throw_incomplete(manifest, "is not a manifest of Ollama's", pull);
  for (const Json& layer : document["layers"]) {
    if (!layer.contains("mediaType") || layer["mediaType"] != "application/vnd.ollama.image.model")
      continue;
    const std::string digest =
        layer.contains("digest") && layer["digest"].is_string() ? layer["digest"] : "";
    constexpr std::size_t start = std::string_view("sha256:").size();
    if (!starts_with_any(digest, {"sha256:", "sha256-"}) || digest.size() != start + 64 ||
        digest.find_first_not_of("0123456789abcdefABCDEF", start) != std::string::npos) {
      throw_incomplete(manifest, "gives its model no valid digest", pull);
    }
    return "sha256-" + digest.substr(start);
  }
  throw UsageError(manifest +
                   " has no GGUF layer, as with a cloud model, so there is no file to check");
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
    Model model = model_from([&](Model& each) {
      each.path = store + "/blobs/" + blob_of_model(manifest, "Run " + pull + " again.");
      read_gguf(ModelFile(each.path), each);
    });
    if (model.problem && model.problem->cause == Cause::incomplete_model) {
      model.problem->remedy =
          "Run 'ollama rm " + shell_word(own_name) + "', and then " + pull + ".";
    }
    return model;
  }
  throw UsageError(fmt::format("{} is not in Ollama's store {}; {}", own_name, join(stores, " or "),
                               advice.empty() ? "run " + pull + ", or set OLLAMA_MODELS" : advice));
}

}  // namespace archreg
