#include <set>

#include "registry/snapshot/snapshot.hpp"

namespace archreg {
namespace {

// Whether a --require that `before` met could fail on `after`.
bool is_loss(const nlohmann::json& before, const nlohmann::json& after) {
  if (before.is_array()) {
    return std::ranges::any_of(before, [&](const nlohmann::json& item) {
      return !after.is_array() || std::find(after.begin(), after.end(), item) == after.end();
    });
  }
  const auto holds = [](const nlohmann::json& value) {
    return !value.empty() && value != false && value != 0 && value != "";
  };
  return holds(before) && !holds(after);
}

class Comparison {
 public:
  Comparison(const Snapshot& before, const Snapshot& after) : before_(before), after_(after) {
    for (const auto& [id, plugin] : after.plugins) {
      if (before.plugins.contains(id)) continue;
      if (!plugin.cause.empty()) newcomers_cause_ = plugin.cause;
      for (const auto& [name, architecture] : plugin.architectures) {
        if (!newcomers_.contains(name) || architecture.cause.empty()) newcomers_[name] = id;
      }
    }
  }

  Json changes() {
    for (const auto& [id, plugin] : before_.plugins) {
      for (const auto& [name, architecture] : plugin.architectures) follow(id, name, architecture);
    }
    for (const auto& [id, plugin] : after_.plugins) {
      for (const auto& [name, architecture] : plugin.architectures) {
        if (followed_.contains({id, name}) || !architecture.cause.empty()) continue;
        add("added", false, id, name);
      }
    }
    return std::move(changes_);
  }

 private:
  Json& add(const char* change, bool loses, const std::string& id, const std::string& name) {
    return changes_.emplace_back(
        Json{{"change", change}, {"is_loss", loses}, {"plugin", id}, {"architecture", name}});
  }

  // A plugin whose id is gone may have been renamed, so plugins with new ids stand in for it.
  void follow(std::string id, const std::string& name, const Snapshot::Architecture& old) {
    if (!after_.plugins.contains(id) && newcomers_.contains(name)) id = newcomers_[name];
    const auto plugin = after_.plugins.find(id);
    const bool is_there = plugin != after_.plugins.end();
    if (is_there && plugin->second.architectures.contains(name)) {
      followed_.emplace(id, name);
      return compare(id, name, old, plugin->second.architectures.at(name));
    }
    if (!old.cause.empty()) return;
    // A plugin that broke has not been heard to drop anything.
    const std::string& cause = is_there ? plugin->second.cause : newcomers_cause_;
    Json& change = add(cause.empty() ? "dropped" : "broken", true, id, name);
    if (!cause.empty()) change["cause"] = cause;
  }

  void compare(const std::string& id, const std::string& name, const Snapshot::Architecture& old,
               const Snapshot::Architecture& now) {
    if (!old.cause.empty()) {
      if (now.cause.empty()) add("mended", false, id, name);
      return;
    }
    if (!now.cause.empty()) {
      add("broken", true, id, name)["cause"] = now.cause;
      return;
    }
    nlohmann::json keys = old.capabilities;
    keys.update(now.capabilities);
    for (const auto& item : keys.items()) {
      const auto was = old.capabilities.value(item.key(), nlohmann::json());
      const auto is = now.capabilities.value(item.key(), nlohmann::json());
      if (was == is) continue;
      const bool loses = is_loss(was, is);
      add(loses ? "capability_lost" : "capability_changed", loses, id, name)
          .update({{"capability", item.key()}, {"old", was}, {"new", is}});
    }
  }

  const Snapshot& before_;
  const Snapshot& after_;
  std::map<std::string, std::string> newcomers_;  // Architecture to plugin id.
  std::string newcomers_cause_;
  std::set<std::pair<std::string, std::string>> followed_;
  Json changes_ = Json::array();
};

Json changed_plugins(const Snapshot& before, const Snapshot& after) {
  std::map<std::string, std::pair<Json, Json>> versions;
  for (const auto& [id, plugin] : before.plugins) versions[id].first = plugin.version;
  for (const auto& [id, plugin] : after.plugins) versions[id].second = plugin.version;
  Json changed = Json::array();
  for (const auto& [id, both] : versions) {
    if (both.first == both.second) continue;
    changed.push_back({{"plugin", id}, {"old_version", both.first}, {"new_version", both.second}});
  }
  return changed;
}

}  // namespace

Json difference_json(const Snapshot& before, const Snapshot& after, const Allowances& allowances) {
  Json changes = model_changes(before, after, allowances);
  for (Json& change : Comparison(before, after).changes()) changes.push_back(std::move(change));
  const bool has_loss =
      std::stable_partition(changes.begin(), changes.end(), [](const Json& change) {
        return change["is_loss"] == true;
      }) != changes.begin();
  return {{"schema", json_schema},
          {"has_loss", has_loss},
          {"plugins", changed_plugins(before, after)},
          {"changes", std::move(changes)}};
}

}  // namespace archreg
