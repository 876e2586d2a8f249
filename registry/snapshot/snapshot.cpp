#include "registry/snapshot/snapshot.hpp"

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr int snapshot_version = 1;
constexpr std::size_t largest_snapshot = 64 << 20;

std::string error_cause(const Json& holder) {
  const Json& diagnosis = holder.at("diagnosis");
  return diagnosis.is_object() && diagnosis.at("severity") == "error" ? diagnosis.at("cause") : "";
}

const nlohmann::json& object_at(const nlohmann::json& holder, const char* key) {
  if (!holder.at(key).is_object()) throw Error(fmt::format("\"{}\" is not an object", key));
  return holder[key];
}

Snapshot snapshot_from(const nlohmann::json& document) {
  Snapshot snapshot;
  for (const auto& [id, stored] : object_at(document, "plugins").items()) {
    Snapshot::Plugin& plugin = snapshot.plugins[id];
    plugin = {stored.at("kind"), stored.value("version", ""), stored.value("cause", "")};
    for (const auto& [name, entry] : object_at(stored, "architectures").items()) {
      if (entry.at("status") == "supported") {
        plugin.architectures[name].capabilities = object_at(entry, "capabilities");
      } else {
        plugin.architectures[name].cause = entry.value("cause", "unknown");
      }
    }
  }
  return snapshot;
}

}  // namespace

Snapshot snapshot_of_list(const Json& list) {
  Snapshot snapshot;
  for (const Json& plugin : list.at("plugins")) {
    if (plugin.at("status") == "skipped") continue;
    const Json& version = plugin.at("version");
    snapshot.plugins[plugin.at("id")] = {plugin.at("kind"), version.is_null() ? "" : version,
                                         error_cause(plugin)};
  }
  for (const Json& answer : list.at("architectures")) {
    for (const Json& result : answer.at("results")) {
      if (result.at("status") != "supported" && result.at("status") != "failed") continue;
      snapshot.plugins[result.at("plugin")].architectures[answer.at("architecture")] = {
          error_cause(result), result.at("capabilities")};
    }
  }
  return snapshot;
}

std::string snapshot_text(const Snapshot& snapshot) {
  nlohmann::json plugins = nlohmann::json::object();
  for (const auto& [id, plugin] : snapshot.plugins) {
    nlohmann::json& stored = plugins[id];
    stored = {{"kind", plugin.kind}, {"architectures", nlohmann::json::object()}};
    if (!plugin.version.empty()) stored["version"] = plugin.version;
    if (!plugin.cause.empty()) stored["cause"] = plugin.cause;
    for (const auto& [name, architecture] : plugin.architectures) {
      stored["architectures"][name] =
          architecture.cause.empty()
              ? nlohmann::json{{"status", "supported"}, {"capabilities", architecture.capabilities}}
              : nlohmann::json{{"status", "failed"}, {"cause", architecture.cause}};
    }
  }
  const Json document{
      {"schema", json_schema}, {"snapshot_version", snapshot_version}, {"plugins", plugins}};
  return json_text(document, 2) + "\n";
}

Snapshot read_snapshot(const std::string& path) {
  const auto text = read_file(path, largest_snapshot);
  if (!text) {
    throw UsageError(fmt::format("cannot read the snapshot {}: {}", path,
                                 errno == EFBIG ? "over the limit of 64 MiB" : error_text(errno)));
  }
  try {
    const auto document = nlohmann::json::parse(*text, refuse_deep_nesting);
    const int version = document.at("snapshot_version");
    if (version == snapshot_version) return snapshot_from(document);
    throw Error(fmt::format("its version is {}, and this archreg reads version {}", version,
                            snapshot_version));
  } catch (const std::exception& error) {
    std::string_view reason = error.what();
    if (reason.starts_with("[json.")) reason.remove_prefix(reason.find(' ') + 1);
    throw UsageError(
        fmt::format("{} is not a snapshot, as JSON in UTF-8, from 'archreg snapshot': {}", path,
                    reason.substr(0, 300)));
  }
}

}  // namespace archreg
