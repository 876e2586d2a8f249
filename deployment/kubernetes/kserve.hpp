#pragma once

#include <set>

#include "deployment/kubernetes/cluster.hpp"

namespace archreg::kubernetes {

// KServe makes a pod of a service and a runtime, and puts the model at /mnt/models.
class KServe {
 public:
  KServe(Survey& survey, Cluster& cluster);

  bool read(const Object& object);  // False if it is not KServe's.

 private:
  const Object* runtime_for(const Object& service) const;
  void read_service(const Object& service);
  void read_llm_service(const Object& service);
  void report_absent_runtime(const Object& service, const Yaml& at, const std::string& runtime);

  Survey& survey_;
  Cluster& cluster_;
  std::map<std::string, const Object*> by_format_;  // The runtimes that offer themselves.
  std::set<const Object*> used_;
};

}  // namespace archreg::kubernetes
