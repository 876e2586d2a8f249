#pragma once

#include "deployment/site.hpp"

namespace archreg {

// From a count, "all", or a list of devices, as docker and compose take them.
GivenGpus gpus_of_count(const std::string& count);
GivenGpus gpus_of_list(const std::string& devices);

// Those that are left after the site's CUDA_VISIBLE_DEVICES.
GivenGpus visible_gpus(const Site& site);

// archreg's name for the GPU in a node's label, a cloud's type of machine, or a scheduler's
// request.
std::optional<std::string> gpu_named_by(const std::string& label);

// As docker ("2g") and Kubernetes ("2Gi", "2G") write sizes.
std::optional<std::uint64_t> docker_size(const std::string& text);
std::optional<std::uint64_t> kubernetes_size(const std::string& text);

}  // namespace archreg
