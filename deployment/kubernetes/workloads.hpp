#pragma once

#include "deployment/kubernetes/cluster.hpp"

namespace archreg::kubernetes {

// Reads every pod's template in the cluster's objects, whatever their kind.
void read_workloads(Survey& survey, Cluster& cluster);

}  // namespace archreg::kubernetes
