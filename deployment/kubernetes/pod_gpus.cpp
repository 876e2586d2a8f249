#include <fmt/format.h>

#include "deployment/container_run.hpp"
#include "deployment/gpus.hpp"
#include "deployment/kubernetes/pod.hpp"

namespace archreg::kubernetes {
namespace {

// The more exactly a label names the GPU, the higher. Any other label counts if its value is a GPU.
int rank_of_label(const std::string& key, const Strings& values) {
  if (has({"nvidia.com/gpu.product", "cloud.google.com/gke-accelerator",
           "k8s.amazonaws.com/accelerator", "gpu.nvidia.com/class", "gpu.nvidia.com/model"},
          key))
    return 4;
  if (key.ends_with("/instance-type") || key.ends_with("/instance-family")) return 3;
  if (key.ends_with("/instance-gpu-name")) return 2;
  const auto is_gpu = [](const std::string& value) {
    return gpu_named_by(value) || contains_any(lower_case(value), {"a100", "v100"});
  };
  return !values.empty() && std::ranges::all_of(values, is_gpu) ? 1 : 0;
}

// A node must match the selector and one of the terms, so each term adds its own types.
Strings gpu_types(const Yaml& spec) {
  std::vector<Yaml> terms =
      spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
          ["nodeSelectorTerms"]
              .items();
  if (terms.empty()) terms.emplace_back();
  Strings types;
  for (const Yaml& term : terms) {
    int best_rank = 0;
    Strings best;
    const auto consider = [&](const std::string& key, const Strings& values) {
      if (const int rank = rank_of_label(key, values); rank > best_rank) {
        best_rank = rank;
        best = values;
      }
    };
    for (const Yaml::Entry& label : spec["nodeSelector"].entries())
      consider(label.key, {label.value.text()});
    for (const Yaml& rule : term["matchExpressions"].items()) {
      Strings values;
      for (const Yaml& value : rule["values"].items()) values.push_back(value.text());
      if (rule["operator"].text() == "In") consider(rule["key"].text(), values);
    }
    if (best.empty()) return {};  // Such a node may have any.
    for (const std::string& each : best) add_once(types, gpu_named_by(each).value_or(each));
  }
  return types;
}

}  // namespace

void take_gpus(Survey& survey, const Pod& pod, const Yaml& container, Site& site) {
  GivenGpus& gpus = site.gpus = gpus_of_count("0");
  const Yaml resources = container["resources"];
  if (!resources["claims"].items().empty()) gpus = gpus_of_count("all");
  for (const char* part : {"requests", "limits"}) {
    for (const auto& [name, amount, line] : resources[part].entries()) {
      if (name == "nvidia.com/gpu") {
        const std::string other = gpus.other_device;
        (gpus = gpus_of_count(amount.text())).other_device = other;
        if (!gpus.count) {
          site.add_doubt(survey.unknowns.add(
              {"...", fmt::format("'{}' is no whole count of GPUs", amount.text()),
               amount.place()}));
        }
      } else if (contains(name, "/") && amount.text() != "0" &&
                 contains_any(lower_case(name), {"gpu", "mig-", "tpu", "gaudi", "neuron", "npu",
                                                 "ascend", "spyre"})) {
        if (gpus.count == 0U && contains(name, "gpu")) gpus = gpus_of_count(amount.text());
        gpus.kind = GivenGpus::Kind::some;
        gpus.other_device = survey.unknowns.add(
            {name,
             fmt::format("it runs on {}, and archreg describes only NVIDIA's whole GPUs", name),
             {container.place().file, line}});
      }
    }
  }
  for (const auto& [key, value, line] : pod.spec["nodeSelector"].entries()) {
    if (key.ends_with("gpu-partition-size") || contains(value.text(), "-MIG-") ||
        (key == "nvidia.com/mig.config" && value.text() != "all-disabled")) {
      gpus.other_device = survey.unknowns.add(
          {key, "it runs on a part of a GPU, and archreg describes only whole ones",
           value.place()});
    }
  }
  if (site.variables.contains("NVIDIA_VISIBLE_DEVICES") ||
      pod.spec["runtimeClassName"].text() == "nvidia")
    apply_nvidia_runtime(site);
  gpus.hosts = pod.hosts;
  if (gpus.kind == GivenGpus::Kind::some) gpus.types = gpu_types(pod.spec);
}

}  // namespace archreg::kubernetes
