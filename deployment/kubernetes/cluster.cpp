#include "deployment/kubernetes/cluster.hpp"

#include <fmt/format.h>

namespace archreg::kubernetes {

void Cluster::add(const Yaml& document) {
  const std::string& kind = document["kind"].text();
  if (document.is_list() || kind.ends_with("List") || kind == "Template") {
    const Yaml items =
        document.is_list() ? document : document[kind == "Template" ? "objects" : "items"];
    for (const Yaml& item : items.items()) add(item);
    return;
  }
  if (kind.empty() && document["apiVersion"] && document["metadata"])
    throw UsageError(document.place().text() + ": this object has no kind");
  if (kind.empty()) return;
  const Yaml metadata = document["metadata"];
  const Object& object = objects_.emplace_back(
      Object{kind, metadata[metadata["name"] ? "name" : "generateName"].text(),
             metadata["namespace"].text(), document});
  by_title_[object.title()][object.space] = &object;
  if (kind == "Service") services_[object.space].push_back(&object);
}

const Object* Cluster::find(const std::string& kind, const std::string& name,
                            const std::string& space) const {
  const auto titled = by_title_.find(kind + "/" + name);
  if (titled == by_title_.end()) return nullptr;
  for (const std::string& each : {space, std::string()}) {
    if (titled->second.contains(each)) return titled->second.at(each);
  }
  return space.empty() && titled->second.size() == 1 ? titled->second.begin()->second : nullptr;
}

void Cluster::add_links(const Object& service, Variables& variables) {
  const Yaml spec = service.node["spec"];
  if (spec["clusterIP"].text() == "None" || spec["type"].text() == "ExternalName") return;
  const auto variable_name = [](const std::string& name) {
    return upper_case(replace_all(name, "-", "_"));
  };
  const std::string prefix = variable_name(service.name);
  const std::string address = survey_.unknowns.add(
      {"${" + prefix + "_SERVICE_HOST}", fmt::format("the Service {} sets it", service.name),
       service.node.place(), "",
       spec["clusterIP"].text().empty() ? "10.96.0.1" : spec["clusterIP"].text()});
  for (const Yaml& port : spec["ports"].items()) {
    const std::string& number = port["port"].text();
    const std::string protocol = port["protocol"] ? port["protocol"].text() : "TCP";
    const std::string link = fmt::format("{}://{}:{}", lower_case(protocol), address, number);
    variables.emplace(prefix + "_SERVICE_HOST", address);
    variables.emplace(prefix + "_SERVICE_PORT", number);
    variables.emplace(prefix + "_PORT", link);
    if (port["name"])
      variables[prefix + "_SERVICE_PORT_" + variable_name(port["name"].text())] = number;
    const std::string own = fmt::format("{}_PORT_{}_{}", prefix, number, protocol);
    variables.insert({{own, link},
                      {own + "_ADDR", address},
                      {own + "_PORT", number},
                      {own + "_PROTO", lower_case(protocol)}});
  }
}

// A chart often names its release's namespace in only some of its objects.
std::string Cluster::unnamed_space() const {
  std::set<std::string> named;
  for (const Object& each : objects_) {
    if (!each.space.empty()) named.insert(each.space);
  }
  return named.size() == 1 && !survey_.templates.empty() ? *named.begin() : "default";
}

// Only NAME_PORT meets the names that engines use, and of many Services only the shortest do.
void Cluster::link_services(const std::string& space, Site& site) {
  constexpr std::size_t most_names = 32;
  Links& links = links_[space];
  if (!links.variables) {
    Variables variables;
    for (const std::string& each : {space, space.empty() ? unnamed_space() : ""}) {
      for (const Object* service : services_[each]) {
        survey_.spend(1, service->node.place());
        add_links(*service, variables);
      }
    }
    for (const auto& entry : variables) {
      const auto reads_it = [&](const ContainerGuide& guide) {
        return guide.reads_variable(entry.first);
      };
      if (entry.first.ends_with("_PORT") && !is_known(entry.second) &&
          std::ranges::any_of(survey_.guides, reads_it))
        links.names.push_back(entry.first);
    }
    std::ranges::stable_sort(links.names, {}, &std::string::size);
    links.names.resize(std::min(links.names.size(), most_names));
    links.variables = std::make_shared<Variables>(std::move(variables));
  }
  site.cluster_variables = links.variables;
  site.cluster_names = links.names;
}

std::shared_ptr<const Variables> Cluster::files_of(const Object& config_map) {
  auto& files = files_[&config_map];
  if (files) return files;
  Variables all;
  for (const Yaml::Entry& entry : config_map.node["data"].entries())
    all["/" + entry.key] = entry.value.text();
  return files = std::make_shared<Variables>(std::move(all));
}

}  // namespace archreg::kubernetes
