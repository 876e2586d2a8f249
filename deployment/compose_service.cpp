#include "deployment/compose_service.hpp"

#include <fmt/format.h>

#include "deployment/container_run.hpp"
#include "deployment/containers.hpp"
#include "deployment/dockerfile.hpp"
#include "deployment/gpus.hpp"
#include "deployment/mounts.hpp"
#include "support/files.hpp"
#include "support/secret_forms.hpp"

namespace archreg {
namespace {

class ServiceReader {
 public:
  ServiceReader(Survey& survey, const ComposeService& service)
      : survey_(survey), service_(service) {}

  void read() {
    site_ = container_on(host_of(service_.layers.back()), text(last("image")));
    site_.name = service_.name;
    if (!service_.doubt.empty() && site_.image->empty())
      return survey_.add_unread(service_.doubt, site_);
    site_.add_doubt(service_.doubt);
    const std::optional<BuiltImage> built = built_image();
    if (built) {
      site_.image = built->base;
      site_.variables = built->variables;
      site_.folder = built->folder;
      site_.mounts = built->copies;
      site_.installed = built->installed;
    }
    if (const Yaml folder = last("working_dir")) site_.folder = text(folder);
    if (const Yaml size = last("shm_size"))
      set_shared_memory(survey_, text(size), size.place(), site_);
    for (const Yaml& layer : service_.layers)
      for (const Yaml& file : one_or_many(layer["env_file"])) add_variable_file(file);
    for (const Yaml& layer : service_.layers) {
      add_variables(layer["environment"]);
      for (const Yaml& volume : layer["volumes"].items()) add_mount(volume);
      for (const Yaml& config : layer["configs"].items()) add_config(config);
      add_gpus(layer);
    }
    if (text(last("runtime")) == "nvidia") apply_nvidia_runtime(site_);
    if (text(last("ipc")) == "host") site_.shared_memory = shared_memory_of_host;
    ContainerCommand command{.arguments = words_of(last("command")), .place = service_.place};
    if (const Yaml entry_point = last("entrypoint")) {
      command.entry_point = words_of(entry_point);
    } else if (built) {
      command.entry_point = built->entry_point;
      if (!last("command")) command.arguments = built->arguments;
    }
    if (const Yaml build = last("build"); !built)
      command.hints =
          join({build.text(), build["context"].text(), build["dockerfile"].text()}, " ");
    read_container(survey_, std::move(command), std::move(site_));
  }

 private:
  Yaml last(std::string_view key) const {
    const auto found = std::find_if(service_.layers.rbegin(), service_.layers.rend(),
                                    [&](const Yaml& layer) { return layer.has_key(key); });
    return found != service_.layers.rend() ? (*found)[key] : Yaml();
  }

  VariableLookup lookup_at(const Yaml& node) {
    return compose_lookup(survey_, service_.project_variables, node.place());
  }

  // Line by line where that is possible, so that what is unknown has its own.
  std::string text(const Yaml& node) {
    if (!node.keeps_lines())
      return interpolate(survey_, node.text(), lookup_at(node), node.place());
    Strings lines = split(node.text(), "\n", EmptyPieces::keep);
    FileLine place{node.place().file, node.text_line()};
    for (std::string& line : lines) {
      line = interpolate(survey_, line, lookup_at(node), place);
      ++place.line;
    }
    return join(lines, "\n");
  }

  Strings words_of(const Yaml& node) {
    Strings words;
    for (const Yaml& item : node.items()) {
      site_.origins[words.emplace_back(text(item))] = {{item.place().file, item.text_line()},
                                                       item.keeps_lines()};
    }
    if (!node.is_scalar()) return words;
    const auto split_words = split_command(text(node));
    if (!split_words) {
      site_.add_doubt(survey_.unknowns.add({"...", "compose cannot split this command into words",
                                            node.place(), "Close its quotes."}));
    }
    words = split_words.value_or(split(text(node), " \n"));
    for (const std::string& word : words) site_.origins[word] = {node.place(), false};
    return words;
  }

  std::optional<BuiltImage> built_image() {
    const Yaml build = last("build");
    if (!build || build["target"]) return std::nullopt;
    const Site host = host_of(build);
    const std::string context =
        path_from(host.folder, text(build.is_mapping() ? build["context"] : build));
    const auto file =
        build["dockerfile_inline"]
            ? Survey::SideFile{text(build["dockerfile_inline"])}
            : survey_.side_file(path_from(context, build["dockerfile"] ? text(build["dockerfile"])
                                                                       : "Dockerfile"),
                                host);
    if (!file) return std::nullopt;
    add_variables(build["args"]);
    return read_dockerfile(survey_, file->text, file->name.value_or("dockerfile_inline"), context,
                           std::exchange(site_.variables, {}));
  }

  void add_variable_file(const Yaml& entry) {
    const std::string path = text(entry.is_mapping() ? entry["path"] : entry);
    if (const auto file = survey_.side_file(path, host_of(entry))) {
      for (auto& [name, value] :
           parse_variable_file(survey_, file->text, file->name.value_or(path), lookup_at(entry)))
        site_.variables[name] = std::move(value);
    } else if (!entry["required"].is_false()) {
      site_.has_other_variables = true;
      site_.add_doubt(survey_.absent_settings("the service takes variables", path, entry.place()));
    }
  }

  void add_variables(const Yaml& node) {
    const auto take_over = [&](const std::string& name) {
      if (const auto value = lookup_at(node)(name)) site_.variables[name] = *value;
    };
    for (const auto& [name, value, line] : node.entries()) {
      if (value) site_.variables[name] = text(value);
      if (!value) take_over(name);
    }
    for (const Yaml& item : node.items()) {
      const std::string line = text(item);
      const std::size_t equals = line.find('=');
      if (equals != std::string::npos)
        site_.variables[line.substr(0, equals)] = line.substr(equals + 1);
      if (equals == std::string::npos) take_over(line);
    }
  }

  std::string from_home(const std::string& path) const {
    return path.starts_with("~/") ? survey_.caller.get("HOME") + path.substr(1) : path;
  }

  void add_mount(const Yaml& volume) {
    if (volume.is_scalar()) return add_volume(from_home(text(volume)), host_of(volume), site_);
    std::string source = from_home(text(volume["source"]));
    if (volume["type"].text() == "bind" && !source.starts_with('/')) source = "./" + source;
    add_volume(source, text(volume["target"]), host_of(volume), site_);
    if (const Yaml size = volume["tmpfs"]["size"]; size && text(volume["target"]) == "/dev/shm")
      set_shared_memory(survey_, text(size), size.place(), site_);
  }

  void add_config(const Yaml& use) {
    const std::string name = text(use.is_mapping() ? use["source"] : use);
    const std::string target = use["target"] ? text(use["target"]) : "/" + name;
    const Yaml config = service_.configs[name];
    if (config["content"]) site_.written_files[path_from("/", target)] = text(config["content"]);
    if (const std::string file = text(config["file"]); !file.empty())
      add_volume(file.starts_with('/') ? file : "./" + file, target, host_of(config), site_);
  }

  void add_gpus(const Yaml& layer) {
    std::vector<Yaml> requests = layer["deploy"]["resources"]["reservations"]["devices"].items();
    std::ranges::copy(one_or_many(layer["gpus"]), std::back_inserter(requests));
    Strings listed;
    for (const Yaml& request : requests) {
      Strings devices;
      for (const Yaml& id : one_or_many(request["device_ids"])) devices.push_back(text(id));
      if (request["driver"].text() == "cdi") {
        for (const std::string& each : devices) add_device(survey_, each, request.place(), site_);
      } else if (devices.empty()) {
        site_.gpus = gpus_of_count(text(request.is_scalar() ? request : request["count"]));
      } else {
        for (const std::string& each : devices) add_once(listed, each);
        site_.gpus = gpus_of_list(join(listed, ","));
      }
    }
    for (const Yaml& device : layer["devices"].items())
      add_device(survey_, text(device.is_mapping() ? device["source"] : device), device.place(),
                 site_);
  }

  Survey& survey_;
  const ComposeService& service_;
  Site site_;
};

}  // namespace

VariableLookup compose_lookup(Survey& survey, const std::shared_ptr<const Variables>& project,
                              const FileLine& place) {
  return [&survey, project, place](const std::string& name) -> std::optional<std::string> {
    auto value = survey.given.contains(name) ? survey.given.at(name) : survey.caller.find(name);
    if (value) value = without_mark_bytes(*value);
    if (!value && project->contains(name)) value = project->at(name);
    if (!value || !is_known(*value)) return value;
    // Such as an address with a password, under any name.
    std::string masked = *value;
    mask_secret_forms(masked);
    return masked != *value || holds_secret(name, *value) ? survey.secret("$" + name, place)
                                                          : value;
  };
}

Site host_of(const Yaml& node) {
  const std::string file = node.place().file;
  const std::string folder = contains(file, "/") ? parent_folder(file) : ".";
  return {.base = folder, .folder = absolute_path(folder)};
}

void read_service(Survey& survey, const ComposeService& service) {
  ServiceReader(survey, service).read();
}

}  // namespace archreg
