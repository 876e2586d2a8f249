#include "deployment/kubernetes/workloads.hpp"

#include <fmt/format.h>

#include "deployment/containers.hpp"
#include "deployment/kubernetes/kserve.hpp"
#include "deployment/kubernetes/pod.hpp"

namespace archreg::kubernetes {
namespace {

// Gives whether there was one.
bool read_templates(Survey& survey, Cluster& cluster, const Object& owner, const Yaml& node,
                    const Yaml& parent) {
  if (node["containers"]["image"])
    throw UsageError(node["containers"].place().text() + ": containers must be a list");
  if (node["containers"].is_list()) {
    Pod pod{owner, node, parent["metadata"]};
    pod.is_operators = !has({"Pod", "PodTemplate", "Deployment", "StatefulSet", "DaemonSet",
                             "ReplicaSet", "ReplicationController", "Job", "CronJob"},
                            owner.kind);
    if (owner.kind.starts_with("Ray")) pod.variables["KUBERAY_GEN_RAY_START_CMD"] = "ray start";
    read_pod(survey, cluster, pod);
    return true;
  }
  bool has_any = false;
  for (const Yaml& item : node.items())
    has_any = read_templates(survey, cluster, owner, item, node) || has_any;
  for (const Yaml::Entry& entry : node.entries()) {
    if (entry.key != "status")
      has_any = read_templates(survey, cluster, owner, entry.value, node) || has_any;
  }
  return has_any;
}

// The first worker stands for them all.
void read_leaders_and_workers(Survey& survey, Cluster& cluster, const Object& owner) {
  const Yaml group = owner.node["spec"]["leaderWorkerTemplate"];
  const unsigned size =
      std::max(parse_number<std::uint16_t>(group["size"].text()).value_or(1), std::uint16_t{1});
  const std::string address = survey.unknowns.add(
      {"${LWS_LEADER_ADDRESS}", "the leader's address is known only when it runs", group.place(),
       "", "127.0.0.1"});
  const auto first = std::ssize(survey.launches);
  for (unsigned index = 0; index < std::min(size, 2U); ++index) {
    const Yaml pod =
        group[index == 0 && group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate"];
    const auto leaders = std::ssize(survey.launches);
    read_pod(survey, cluster,
             {.owner = owner,
              .spec = pod["spec"],
              .metadata = pod["metadata"],
              .role = index == 0 ? "leader" : "worker",
              .variables = {{"LWS_LEADER_ADDRESS", address},
                            {"LWS_GROUP_SIZE", std::to_string(size)},
                            {"LWS_WORKER_INDEX", std::to_string(index)}},
              .labels = {{"leaderworkerset.sigs.k8s.io/worker-index", std::to_string(index)},
                         {"leaderworkerset.sigs.k8s.io/size", std::to_string(size)}},
              .hosts = size});
    const auto begin = survey.launches.begin();
    const auto is_leaders = [&](const FoundLaunch& each) {
      return std::any_of(begin + first, begin + leaders, [&](const FoundLaunch& leader) {
        return leader.place == each.place && leader.arguments == each.arguments;
      });
    };
    survey.launches.erase(std::remove_if(begin + leaders, survey.launches.end(), is_leaders),
                          survey.launches.end());
  }
}

// An operator's own kind may name an engine, and leave the pod to the operator.
bool report_named_engine(Survey& survey, const Object& owner, const Yaml& node) {
  for (const auto& [key, value, line] : node.entries()) {
    const ContainerGuide* guide = has({"image", "repository", "engine", "backendFramework"}, key)
                                      ? engine_of_image(survey, value.text())
                                      : nullptr;
    if (guide != nullptr) {
      survey.add_unread(
          survey.unknowns.add(
              {"...",
               fmt::format("archreg does not know the pod that an operator makes of a {}",
                           owner.kind),
               value.place(), "Check that pod: kubectl get pod NAME -o yaml | archreg check -f -"}),
          {.name = owner.title()}, guide);
    }
    if (guide != nullptr || report_named_engine(survey, owner, value)) return true;
  }
  return std::ranges::any_of(
      node.items(), [&](const Yaml& item) { return report_named_engine(survey, owner, item); });
}

}  // namespace

void read_workloads(Survey& survey, Cluster& cluster) {
  KServe kserve(survey, cluster);
  for (const Object& object : cluster.objects()) {
    if (has({"ConfigMap", "Secret", "Service", "CustomResourceDefinition"}, object.kind) ||
        kserve.read(object))
      continue;
    if (object.kind == "LeaderWorkerSet") {
      read_leaders_and_workers(survey, cluster, object);
    } else if (!read_templates(survey, cluster, object, object.node, {})) {
      report_named_engine(survey, object, object.node["spec"]);
    }
  }
}

}  // namespace archreg::kubernetes
