#include "deployment/compose.hpp"

#include <fmt/format.h>

#include <set>

#include "deployment/compose_service.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// What is left of `earlier` where `later` has one of `tags`.
Yaml without_tagged(const Yaml& earlier, const Yaml& later, const Strings& tags) {
  if (!later.is_mapping() || !earlier || earlier.is_scalar()) return earlier;
  if (earlier.is_list()) {  // Variables may be a list in one file and a mapping in the next.
    std::vector<Yaml> items = earlier.items();
    std::erase_if(items, [&](const Yaml& item) {
      return has(tags, later[item.text().substr(0, item.text().find('='))].tag());
    });
    return Yaml::list_of(std::move(items), earlier);
  }
  std::vector<Yaml::Entry> entries;
  for (const auto& [key, value, line] : earlier.entries()) {
    if (!has(tags, later[key].tag()))
      entries.push_back({key, without_tagged(value, later[key], tags), line});
  }
  return Yaml::mapping_of(std::move(entries), earlier);
}

void add_layer(ComposeService& service, const Yaml& node) {
  for (Yaml& layer : service.layers) layer = without_tagged(layer, node, {"!reset", "!override"});
  service.layers.push_back(without_tagged(node, node, {"!reset"}));
}

// The files may be the layers of one project, or several projects.
bool changes(const Yaml& node, const ComposeService& earlier) {
  if (contains(file_name(node.place().file), "override") ||
      !(node["image"] || node["build"] || node["extends"]))
    return true;
  return !node["command"] && !node["entrypoint"] &&
         host_of(node).folder == host_of(earlier.layers[0]).folder;
}

class ComposeProjects {
 public:
  explicit ComposeProjects(Survey& survey) : survey_(survey) {}

  // `variables` are those of the project that includes it, which win over its own.
  void add(const Yaml& document, Variables variables = {}, const Yaml& entry = {}) {
    const Survey::Nesting nesting(survey_, document.place());
    files_.insert(real_path(document.place().file));
    std::string doubt;
    variables.merge(project_variables(document, entry, doubt));
    const auto shared = std::make_shared<const Variables>(std::move(variables));
    for (const Yaml& each : document["include"].items()) include(each, shared);
    for (const auto& [name, node, line] : document["services"].entries()) {
      const auto earlier = places_.find(name);
      if (earlier != places_.end() && changes(node, services_[earlier->second])) {
        add_layer(services_[earlier->second], node);
        continue;
      }
      ComposeService service{name, {document.place().file, line}, {}, document["configs"], shared,
                             doubt};
      add_layers(service, node, document);
      places_[name] = services_.size();
      services_.push_back(std::move(service));
    }
  }

  // `docker compose up` would take it, and `docker compose -f` would not.
  void note_override(const std::string& file) {
    for (const char* extension : {".override.yaml", ".override.yml"}) {
      const std::string other = file.substr(0, file.rfind('.')) + extension;
      if (exists(other) && !files_.contains(real_path(other)))
        survey_.leave_out({file}, other + " is not applied; to have it, give it with another -f");
    }
  }

  void read() {
    for (const ComposeService& service : services_) read_service(survey_, service);
  }

 private:
  void include(const Yaml& entry, const std::shared_ptr<const Variables>& variables) {
    for (const Yaml& path : one_or_many(entry.is_mapping() ? entry["path"] : entry)) {
      std::string doubt;
      const Yaml included = document_named_by(path, variables, doubt);
      if (!included) {
        survey_.add_unread(doubt, {.name = "include"});
      } else if (included_.insert(real_path(included.place().file)).second) {
        add(included, *variables, entry);
      }
    }
  }

  Variables project_variables(const Yaml& document, const Yaml& entry, std::string& doubt) {
    if (const Yaml folder = entry["project_directory"]) {
      doubt = survey_.unknowns.add(
          {"...", "archreg does not follow an include's project_directory", folder.place()});
    }
    std::vector<Yaml> names = one_or_many(entry["env_file"]);
    if (names.empty()) names = {document.with_text(".env")};
    Variables all;
    for (const Yaml& name : names) {
      const auto file = survey_.side_file(name.text(), host_of(name));
      if (!file && (entry["env_file"] || survey_.withheld.contains(name.text())))
        doubt = survey_.absent_settings("the project takes variables", name.text(), name.place());
      if (!file) continue;
      for (auto& [variable, value] : parse_variable_file(
               survey_, file->text, file->name.value_or(name.text()),
               compose_lookup(survey_, std::make_shared<Variables>(), document.place())))
        all[variable] = std::move(value);
    }
    return all;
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
        {path, fmt::format("services are taken from {}, which {}", path, survey_.why_absent(path)),
         node.place(), fmt::format("Say where it is with --mount {}=FILE.", shell_word(path))});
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
    add_layer(service, node);
  }

  Survey& survey_;
  std::vector<ComposeService> services_;
  std::map<std::string, std::size_t> places_;
  std::set<std::string> included_;
  std::set<std::string> files_;
};

}  // namespace

bool is_compose_file(const Yaml& document) {
  return !document["kind"] && (document["services"].is_mapping() || document["include"].is_list());
}

void read_compose_files(Survey& survey, const std::vector<Yaml>& documents) {
  ComposeProjects projects(survey);
  for (const Yaml& document : documents) projects.add(document);
  for (const Yaml& document : documents) projects.note_override(document.place().file);
  projects.read();
}

}  // namespace archreg
