#pragma once

#include "deployment/survey.hpp"
#include "deployment/yaml_tree.hpp"

namespace archreg::kubernetes {

struct Object {
  std::string kind;
  std::string name;
  std::string space;  // Its namespace. Without one, it is taken to go wherever the others go.
  Yaml node;

  std::string title() const { return kind + "/" + name; }
};

// The objects of all the files, which are applied together.
class Cluster {
 public:
  explicit Cluster(Survey& survey) : survey_(survey) {}

  void add(const Yaml& document);  // A list gives its items.
  const std::deque<Object>& objects() const { return objects_; }
  const Object* find(const std::string& kind, const std::string& name,
                     const std::string& space) const;

  // Gives a pod the variables that the kubelet makes of the namespace's Services.
  void link_services(const std::string& space, Site& site);

  // The files of a ConfigMap, by "/KEY".
  std::shared_ptr<const Variables> files_of(const Object& config_map);

 private:
  struct Links {
    std::shared_ptr<const Variables> variables;
    Strings names;
  };
  std::string unnamed_space() const;
  void add_links(const Object& service, Variables& variables);

  Survey& survey_;
  std::deque<Object> objects_;
  std::map<std::string, std::map<std::string, const Object*>> by_title_;  // And by namespace.
  std::map<std::string, std::vector<const Object*>> services_;
  std::map<std::string, Links> links_;
  std::map<const Object*, std::shared_ptr<const Variables>> files_;
};

}  // namespace archreg::kubernetes
