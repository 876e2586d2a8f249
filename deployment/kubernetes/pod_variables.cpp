#include <fmt/format.h>

#include "deployment/kubernetes/pod.hpp"
#include "deployment/shell/syntax.hpp"

namespace archreg::kubernetes {
namespace {

std::string absent_config_map(Survey& survey, const Yaml& reference, const std::string& what) {
  return survey.unknowns.add(
      {"<" + reference["name"].text() + ">",
       fmt::format("{} from the ConfigMap {}, and the files do not have that", what,
                   reference["name"].text()),
       reference.place(), "Give its manifest too, with another -f."});
}

std::string field_value(Survey& survey, const Pod& pod, const Yaml& reference) {
  const std::string& path = reference["fieldPath"].text();
  const Strings quoted = split(path, "'");
  const std::string key = quoted.size() == 3 ? quoted[1] : "";
  if (pod.labels.contains(key)) return pod.labels.at(key);
  if (const Yaml own = pod.metadata[contains(path, ".labels[") ? "labels" : "annotations"][key])
    return own.text();
  if (path == "metadata.namespace" && !pod.owner.space.empty()) return pod.owner.space;
  Unknown unknown{"<" + path + ">", fmt::format("the pod's {} is known only when it runs", path),
                  reference.place()};
  if (key.empty())
    unknown.stand_in = path.starts_with("status.") ? "127.0.0.1" : pod.owner.name + "-0";
  if (key.ends_with("-index")) unknown.stand_in = "0";
  return survey.unknowns.add(std::move(unknown));
}

std::optional<std::string> value_from(Survey& survey, const Cluster& cluster, const Pod& pod,
                                      const std::string& name, const Yaml& source, Site& site) {
  if (const Yaml field = source["fieldRef"]) return field_value(survey, pod, field);
  if (const Yaml secret = source["secretKeyRef"])
    return survey.secret("the Secret " + secret["name"].text(), secret.place());
  if (const Yaml reference = source["configMapKeyRef"]) {
    const Object* map = cluster.find("ConfigMap", reference["name"].text(), pod.owner.space);
    const std::string& key = reference["key"].text();
    if (map != nullptr && map->node["data"].has_key(key)) return map->node["data"][key].text();
    if (reference["optional"].is_true()) return std::nullopt;
    if (map != nullptr) {
      site.add_doubt(survey.unknowns.add(
          {"...",
           fmt::format("the ConfigMap {} has no key {}, which the container needs", map->name, key),
           reference.place(), "Add that key, or write optional: true."}));
    }
    return absent_config_map(survey, reference, fmt::format("${} is the key {}", name, key));
  }
  return survey.unknowns.add({"${" + name + "}",
                              fmt::format("${} is known only when the pod runs", name),
                              source.place()});
}

void take_all_from(Survey& survey, const Cluster& cluster, const Pod& pod, const Yaml& source,
                   Site& site) {
  const bool is_secret = source.has_key("secretRef");
  const Yaml reference = source[is_secret ? "secretRef" : "configMapRef"];
  const Object* object =
      cluster.find(is_secret ? "Secret" : "ConfigMap", reference["name"].text(), pod.owner.space);
  if (object == nullptr) {
    site.has_other_variables = true;
    // A Secret is taken to hold only secrets, which change no verdict.
    if (!is_secret && !reference["optional"].is_true())
      site.add_doubt(absent_config_map(survey, reference, "the container takes variables"));
    return;
  }
  for (const char* part : {"data", "stringData"}) {
    for (const Yaml::Entry& entry : object->node[part].entries()) {
      survey.spend(1, reference.place());
      site.variables[source["prefix"].text() + entry.key] =
          is_secret ? survey.secret("the Secret " + object->name, reference.place())
                    : entry.value.text();
    }
  }
}

}  // namespace

std::string expand_references(Survey& survey, const Yaml& node, const Site& site) {
  std::string result;
  std::string_view text = node.text();
  for (std::size_t at = 0; (at = text.find('$')) != text.npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    const std::size_t end = text.starts_with("$(") ? text.find(')') : text.npos;
    if (end == text.npos) {
      if (text.starts_with("$(")) break;
      result += '$';
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
      continue;
    }
    const std::string name(text.substr(2, end - 2));
    const bool may_be_set = shell::is_variable_name(name) && upper_case(name) == name &&
                            (site.has_other_variables || contains(name, "_SERVICE_"));
    if (const auto value = site.variable(name)) {
      result += *value;
    } else if (may_be_set) {
      result += survey.unknowns.add({"$(" + name + ")",
                                     fmt::format("$({}) has no value in the files", name),
                                     node.place(), "Give what sets it too, with another -f."});
    } else {
      result += text.substr(0, end + 1);
    }
    text.remove_prefix(end + 1);
    survey.check_size(result, node.place());
  }
  return result += text;
}

void take_variables(Survey& survey, Cluster& cluster, const Pod& pod, const Yaml& container,
                    Site& site) {
  site.has_other_variables = pod.is_operators;
  if (!pod.spec["enableServiceLinks"].is_false()) cluster.link_services(pod.owner.space, site);
  for (const Yaml& source : container["envFrom"].items())
    take_all_from(survey, cluster, pod, source, site);
  for (const auto& [name, value] : pod.variables) site.variables[name] = value;
  for (const Yaml& entry : container["env"].items()) {
    const std::string& name = entry["name"].text();
    const auto value = entry["valueFrom"]
                           ? value_from(survey, cluster, pod, name, entry["valueFrom"], site)
                           : expand_references(survey, entry["value"], site);
    if (value) site.variables[name] = *value;
  }
}

}  // namespace archreg::kubernetes
