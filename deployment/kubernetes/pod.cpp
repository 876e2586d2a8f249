#include "deployment/kubernetes/pod.hpp"

#include "deployment/containers.hpp"
#include "deployment/gpus.hpp"
#include "deployment/mounts.hpp"

namespace archreg::kubernetes {
namespace {

class PodReader {
 public:
  PodReader(Survey& survey, Cluster& cluster, const Pod& pod)
      : survey_(survey), cluster_(cluster), pod_(pod) {}

  void read(const Yaml& container) {
    site_ = {
        .name = join(
            split(join({pod_.owner.title(), pod_.role, container["name"].text()}, "/"), "/"), "/"),
        .image = container["image"].text(),
        .base = ".",
        .folder = container["workingDir"].text(),
        .mounts = pod_.mounts,
        .shared_memory = shared_memory_of_container};
    if (site_.image->empty() && !pod_.is_operators && !contains(pod_.owner.kind, "Inference"))
      refuse(container, "the container has no image",
             "If this is a patch, check what kustomize makes of it.");
    take_variables(survey_, cluster_, pod_, container, site_);
    take_gpus(survey_, pod_, container, site_);
    if (pod_.spec["hostIPC"].is_true()) site_.shared_memory = shared_memory_of_host;
    for (const Yaml& use : container["volumeMounts"].items()) add_mount(use, container);
    for (const Yaml& entry : container["env"].items()) require_text(entry["value"]);
    ContainerCommand command{.arguments = words_of(container["args"]),
                             .place = container.place(),
                             .hints = pod_.owner.name};
    if (Strings words = words_of(container["command"]); !words.empty())
      command.entry_point = std::move(words);
    site_.variables.emplace(
        "HOSTNAME",
        survey_.unknowns.add({"${HOSTNAME}", "the pod's name is known only when it runs",
                              container.place(), "", pod_.owner.name + "-0"}));
    read_container(survey_, std::move(command), std::move(site_));
  }

 private:
  void refuse(const Yaml& node, const std::string& reason, const std::string& remedy) {
    site_.add_doubt(survey_.unknowns.add({"...", reason, node.place(), remedy}));
  }

  void require_text(const Yaml& node) {
    if (node && (!node.is_scalar() || node.is_number() || node.is_true() || node.is_false()))
      refuse(node, "Kubernetes refuses this value, which YAML does not read as text",
             "Put it in quotes.");
  }

  Strings words_of(const Yaml& list) {
    if (list && !list.is_list())
      refuse(list, "Kubernetes refuses a command that is no list", "Make it one.");
    Strings words;
    for (const Yaml& item : list.is_scalar() ? std::vector{list} : list.items()) {
      require_text(item);
      site_.origins[words.emplace_back(expand_references(survey_, item, site_))] = {
          {item.place().file, item.text_line()}, item.keeps_lines()};
    }
    return words;
  }

  std::shared_ptr<const Variables> files_from(const Object& map, const Yaml& source,
                                              const std::string& sub_path) {
    for (const Yaml::Entry& entry : map.node["data"].entries()) {
      if (entry.value.text().starts_with("#!") || entry.key.ends_with(".sh"))
        site_.origins[entry.value.text()] = {{entry.value.place().file, entry.value.text_line()},
                                             entry.value.keeps_lines()};
    }
    auto whole = cluster_.files_of(map);
    if (sub_path.empty() && source["items"].items().empty()) return whole;
    Variables chosen;
    for (const Yaml& item : source["items"].items())
      chosen["/" + item["path"].text()] = map.node["data"][item["key"].text()].text();
    const Variables& all = chosen.empty() ? *whole : chosen;
    if (sub_path.empty()) return std::make_shared<Variables>(all);
    const auto one = all.find("/" + sub_path);
    return std::make_shared<Variables>(one != all.end() ? Variables{{"", one->second}}
                                                        : Variables{});
  }

  void add_mount(const Yaml& use, const Yaml& container) {
    const std::string& name = use["name"].text();
    const std::vector<Yaml>& volumes = pod_.spec["volumes"].items();
    const auto found =
        std::ranges::find(volumes, name, [](const Yaml& each) { return each["name"].text(); });
    const Yaml volume = found != volumes.end() ? *found : Yaml();
    survey_.spend(volumes.size() / 8, use.place());
    Mount mount{.target = path_from("/", use["mountPath"].text()), .what = "the volume " + name};
    if (const Yaml claim = volume["persistentVolumeClaim"])
      mount.what = "the claim " + claim["claimName"].text();
    if (const Yaml node_path = volume["hostPath"])
      mount.what = "the node's " + node_path["path"].text();
    if (const Yaml source = volume["configMap"]) {
      mount.what = "the ConfigMap " + source["name"].text();
      if (const Object* map = cluster_.find("ConfigMap", source["name"].text(), pod_.owner.space))
        mount.files = files_from(*map, source, use["subPath"].text());
    }
    if (mount.target == "/dev/shm") {
      // Without a limit of its own, a volume in memory has the container's.
      const Yaml own = volume["emptyDir"]["sizeLimit"];
      const bool is_memory = volume["emptyDir"]["medium"].text() == "Memory";
      const Yaml limit = own || !is_memory ? own : container["resources"]["limits"]["memory"];
      site_.shared_memory = kubernetes_size(limit.text()).value_or(shared_memory_of_host);
    }
    site_.mounts.push_back(std::move(mount));
  }

  Survey& survey_;
  Cluster& cluster_;
  const Pod& pod_;
  Site site_;
};

}  // namespace

void read_pod(Survey& survey, Cluster& cluster, const Pod& pod) {
  PodReader reader(survey, cluster, pod);
  for (const Yaml& container : pod.spec["initContainers"].items()) {
    const auto launches = std::ssize(survey.launches);
    const std::size_t left_out = survey.left_out.size();
    reader.read(container);
    if (container["restartPolicy"].text() == "Always") continue;
    // One that has to end is no server, unless it plainly starts one.
    survey.left_out.resize(left_out);
    survey.launches.erase(
        std::remove_if(survey.launches.begin() + launches, survey.launches.end(),
                       [](const FoundLaunch& each) { return each.program.empty(); }),
        survey.launches.end());
  }
  for (const Yaml& container : pod.spec["containers"].items()) reader.read(container);
}

}  // namespace archreg::kubernetes
