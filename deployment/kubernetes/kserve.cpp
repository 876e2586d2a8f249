#include "deployment/kubernetes/kserve.hpp"

#include <fmt/format.h>

#include "deployment/kubernetes/pod.hpp"

namespace archreg::kubernetes {
namespace {

constexpr const char* model_folder = "/mnt/models";

bool is_runtime(const Object& object) { return object.kind.ends_with("ServingRuntime"); }

// KServe writes a revision after a colon.
Mount mount_of_storage(const std::string& address) {
  if (!address.starts_with("hf://"))
    return {model_folder, "", address.empty() ? "the storage of a service" : address};
  return {model_folder, "hf://" + replace_all(address.substr(5), ":", "@")};
}

// As KServe patches a runtime with a service: arguments are appended, named items are merged, and
// other lists are replaced.
Yaml patched(const Yaml& base, const Yaml& patch, const std::string& key = "") {
  if (!base || !patch) return patch ? patch : base;
  if (base.is_list() && has({"args", "env", "volumes", "volumeMounts"}, key)) {
    std::vector<Yaml> items = base.items();
    for (const Yaml& item : patch.items()) {
      const auto same = std::ranges::find_if(items, [&](const Yaml& each) {
        return item["name"] && each["name"].text() == item["name"].text() && key != "volumeMounts";
      });
      (same != items.end() ? *same : items.emplace_back()) = item;
    }
    return Yaml::list_of(std::move(items), patch);
  }
  if (!base.is_mapping() || !patch.is_mapping()) return patch;
  std::vector<Yaml::Entry> entries = base.entries();
  for (const Yaml::Entry& entry : patch.entries()) {
    const auto same = std::ranges::find(entries, entry.key, &Yaml::Entry::key);
    if (same == entries.end()) {
      entries.push_back(entry);
    } else {
      same->value = patched(same->value, entry.value, entry.key);
    }
  }
  return Yaml::mapping_of(std::move(entries), patch);
}

Yaml with_entry(const Yaml& mapping, const std::string& key, const Yaml& value) {
  std::vector<Yaml::Entry> entries = mapping.entries();
  std::erase_if(entries, [&](const Yaml::Entry& each) { return each.key == key; });
  entries.push_back({key, value});
  return Yaml::mapping_of(std::move(entries), mapping);
}

// KServe takes a container for a Go template over the service.
Yaml filled_in(Survey& survey, const Object& service, const Yaml& node) {
  std::vector<Yaml> items;
  for (const Yaml& item : node.items()) items.push_back(filled_in(survey, service, item));
  std::vector<Yaml::Entry> entries = node.entries();
  for (Yaml::Entry& entry : entries) entry.value = filled_in(survey, service, entry.value);
  if (node.is_list()) return Yaml::list_of(std::move(items), node);
  if (node.is_mapping()) return Yaml::mapping_of(std::move(entries), node);
  if (!contains(node.text(), "{{")) return node;
  static const Pattern action(R"(\{\{-? *([^{}]{1,200}?) *-?\}\})");
  std::string text;
  std::string_view rest = node.text();
  while (const auto found = action.find(rest)) {
    const std::string field = found->group(1);
    const Yaml model = service.node["spec"]["model"]["name"];
    text += rest.substr(0, found->position);
    text += field == ".Spec.Model.Name" && model ? model.text()
            : has({".Name", ".ObjectMeta.Name", ".Spec.Model.Name"}, field)
                ? service.name
                : survey.unknowns.add(
                      {found->group(0), "KServe fills in " + found->group(0), node.place()});
    rest.remove_prefix(found->position + found->group(0).size());
  }
  return node.with_text(text.append(rest));
}

Yaml server_among(const Yaml& containers) {
  const std::vector<Yaml>& all = containers.items();
  const auto named = std::ranges::find(all, "kserve-container",
                                       [](const Yaml& each) { return each["name"].text(); });
  return named != all.end() ? *named : all.empty() ? Yaml() : all[0];
}

}  // namespace

KServe::KServe(Survey& survey, Cluster& cluster) : survey_(survey), cluster_(cluster) {
  for (const Object& object : cluster.objects()) {
    for (const Yaml& format : object.node["spec"]["supportedModelFormats"].items()) {
      if (is_runtime(object) && format["autoSelect"].is_true())
        by_format_.emplace(lower_case(format["name"].text()), &object);
    }
  }
  for (const Object& object : cluster.objects()) {
    if (object.kind == "InferenceService") used_.insert(runtime_for(object));
  }
}

const Object* KServe::runtime_for(const Object& service) const {
  const Yaml model = service.node["spec"]["predictor"]["model"];
  if (const Yaml name = model["runtime"]) {
    const Object* own = cluster_.find("ServingRuntime", name.text(), service.space);
    return own != nullptr ? own : cluster_.find("ClusterServingRuntime", name.text(), "");
  }
  const auto found = by_format_.find(lower_case(model["modelFormat"]["name"].text()));
  return found != by_format_.end() ? found->second : nullptr;
}

bool KServe::read(const Object& object) {
  if (object.kind == "InferenceService" && object.node["spec"]["predictor"]) {
    read_service(object);
  } else if (object.kind == "LLMInferenceService") {
    read_llm_service(object);
  } else if (!is_runtime(object)) {
    return false;
  } else if (!used_.contains(&object)) {
    read_pod(survey_, cluster_,
             {.owner = object,
              .spec = filled_in(survey_, object, object.node["spec"]),
              .mounts = {mount_of_storage("")}});
  }
  return true;
}

void KServe::report_absent_runtime(const Object& service, const Yaml& at,
                                   const std::string& runtime) {
  survey_.add_unread(
      survey_.unknowns.add(
          {"...",
           fmt::format("KServe takes its command from {}, and the files do not have that", runtime),
           at.place(),
           "Give the runtime's manifest too, with another -f, or write the command in the "
           "service."}),
      {.name = service.title()});
}

void KServe::read_service(const Object& service) {
  const Yaml predictor = service.node["spec"]["predictor"];
  const Yaml model = predictor["model"];
  Pod pod{.owner = service, .spec = predictor};
  std::string storage = model["storageUri"].text();
  for (const Yaml& entry : server_among(predictor["containers"])["env"].items()) {
    if (entry["name"].text() == "STORAGE_URI") storage = entry["value"].text();
  }
  if (!storage.empty() || model["storage"]) pod.mounts = {mount_of_storage(storage)};
  if (const Object* runtime = runtime_for(service)) {
    const Yaml spec = runtime->node["spec"];
    const Yaml server = patched(server_among(spec["containers"]), model);
    pod.spec = with_entry(patched(spec, predictor), "containers",
                          Yaml::list_of({with_entry(server, "name", {})}, model));
  } else if (model["image"] && model["command"]) {
    pod.spec = with_entry(predictor, "containers", Yaml::list_of({model}, model));
  } else if (model) {
    const std::string name = model["runtime"]
                                 ? model["runtime"].text()
                                 : "a runtime for " + model["modelFormat"]["name"].text();
    const std::string hints = lower_case(name + " " + model["modelFormat"]["name"].text());
    const auto is_hinted = [&](const ContainerGuide& guide) { return guide.is_hinted_by(hints); };
    if (contains(hints, "huggingface") || std::ranges::any_of(survey_.guides, is_hinted))
      report_absent_runtime(service, model, name);
    return;
  }
  pod.spec = filled_in(survey_, service, pod.spec);
  if (const Yaml workers = predictor["workerSpec"])
    pod.hosts = parse_number<std::uint16_t>(workers["pipelineParallelSize"].text()).value_or(2);
  read_pod(survey_, cluster_, pod);
}

void KServe::read_llm_service(const Object& service) {
  const Yaml spec = service.node["spec"];
  for (const char* phase : {"", "prefill"}) {
    const Yaml part = *phase != '\0' ? spec[phase] : spec;
    for (const char* role : {"template", "worker"}) {
      const Yaml pod = part[role];
      if (!pod && (*phase != '\0' || *role == 'w')) continue;
      if (!server_among(pod["containers"])["command"]) {
        report_absent_runtime(service, pod ? pod : service.node, "a preset of the cluster");
        continue;
      }
      read_pod(survey_, cluster_,
               {.owner = service,
                .spec = filled_in(survey_, service, pod),
                .role = fmt::format("{}/{}", phase, *role == 'w' ? role : ""),
                .mounts = {mount_of_storage(spec["model"]["uri"].text())}});
    }
  }
}

}  // namespace archreg::kubernetes
