#include "deployment/compose.hpp"

#include <fmt/format.h>

#include <set>

#include "deployment/compose_service.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

class ComposeProjects {
 public:
  explicit ComposeProjects(Survey& survey) : survey_(survey) {}

  void add(const Yaml& document) {
    const Survey::Nesting nesting(survey_, document.place());
    const auto variables = project_variables(document);
    for (const Yaml& entry : document["include"].items()) {
      const Yaml paths = entry.is_mapping() ? entry["path"] : entry;
      for (const Yaml& path : paths.is_list() ? paths.items() : std::vector{paths}) {
        std::string doubt;
        const Yaml included = document_named_by(path, variables, doubt);
        if (!included) {
          survey_.add_unread(doubt, {.name = "include"});
        } else if (included_.insert(real_path(included.place().file)).second) {
          add(included);
        }
      }
    }
    const bool overrides = contains(file_name(document.place().file), "override");
    for (const auto& [name, node, line] : document["services"].entries()) {
      const auto earlier = places_.find(name);
      if (earlier != places_.end() &&
          (overrides || !(node["image"] || node["build"] || node["extends"]))) {
        services_[earlier->second].layers.push_back(node);
        continue;
      }
      ComposeService service{
          name, {document.place().file, line}, {}, document["configs"], variables};
      add_layers(service, node, document);
      places_[name] = services_.size();
      services_.push_back(std::move(service));
    }
  }

  void read() {
    for (const ComposeService& service : services_) read_service(survey_, service);
  }

 private:
  std::shared_ptr<const Variables> project_variables(const Yaml& document) {
    const Site host = host_of(document);
    const auto file = survey_.side_file(".env", host);
    if (!file) return std::make_shared<Variables>();
    return std::make_shared<Variables>(parse_variable_file(
        survey_, file->text, file->name.value_or(".env"),
        compose_lookup(survey_, std::make_shared<Variables>(), document.place())));
  }

  Yaml document_named_by(const Yaml& node, const std::shared_ptr<const Variables>& variables,
                         std::string& doubt) {
    const std::string path = interpolate(
        survey_, node.text(), compose_lookup(survey_, variables, node.place()), node.place());
    if (const auto file = survey_.side_file(path, host_of(node)); file && file->name) {
      const auto documents = parse_yaml_tree(file->text, *file->name);
      if (!documents.empty()) return documents[0];
    }
    doubt = survey_.unknowns.add(
        {path, fmt::format("services are taken from {}, which is not here", path), node.place()});
    return {};
  }

  void add_layers(ComposeService& service, const Yaml& node, const Yaml& document) {
    const Survey::Nesting nesting(survey_, service.place);
    if (const Yaml base = node["extends"]) {
      const Yaml home =
          base["file"] ? document_named_by(base["file"], service.project_variables, service.doubt)
                       : document;
      const std::string& name = (base.is_mapping() ? base["service"] : base).text();
      if (const Yaml found = home["services"][name]) {
        add_layers(service, found, home);
      } else if (home) {
        service.doubt = survey_.unknowns.add(
            {name, fmt::format("it extends {}, and there is no such service", name), base.place()});
      }
    }
    service.layers.push_back(node);
  }

  Survey& survey_;
  std::vector<ComposeService> services_;
  std::map<std::string, std::size_t> places_;
  std::set<std::string> included_;
};

}  // namespace

bool is_compose_file(const Yaml& document) {
  return !document["kind"] && (document["services"].is_mapping() || document["include"].is_list());
}

void read_compose_files(Survey& survey, const std::vector<Yaml>& documents) {
  ComposeProjects projects(survey);
  for (const Yaml& document : documents) projects.add(document);
  projects.read();
}

}  // namespace archreg
