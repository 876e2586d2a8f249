#include "deployment/container_run.hpp"

#include <fmt/format.h>

#include "deployment/containers.hpp"
#include "deployment/gpus.hpp"
#include "deployment/mounts.hpp"
#include "deployment/wrappers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::string_view run_flags =
    "-d -i -t -P -q --rm --privileged --init --read-only --detach --interactive --tty "
    "--publish-all "
    "--no-healthcheck --oom-kill-disable --quiet --sig-proxy --disable-content-trust --help "
    "--use-api-socket --replace --rmi --no-hosts --no-hostname --env-host --http-proxy --passwd "
    "--read-only-tmpfs --rootfs --tls-verify --unsetenv-all";

constexpr std::string_view apptainer_options =
    "-B --bind --env --env-file --mount --pwd --cwd -H --home -W --workdir -o --overlay -S "
    "--scratch "
    "--network --network-args --hostname --app --no-mount";

// A value of KEY=VALUE,KEY=VALUE.
std::string field_of(const std::string& text, const Strings& keys) {
  for (const std::string& field : split(text, ",")) {
    const std::size_t equals = field.find('=');
    if (equals != std::string::npos && has(keys, field.substr(0, equals)))
      return field.substr(equals + 1);
  }
  return "";
}

GivenGpus gpus_of_option(const std::string& value) {
  const std::string plain = replace_all(replace_all(value, "\"", ""), "'", "");
  if (const std::size_t at = plain.find("device="); at != std::string::npos) {
    Strings devices = split(plain.substr(at + 7), ",");
    devices.erase(
        std::ranges::find_if(devices, [](const auto& each) { return contains(each, "="); }),
        devices.end());
    return gpus_of_list(join(devices, ","));
  }
  const std::string count = field_of(plain, {"count"});
  return gpus_of_count(count.empty() ? plain.substr(0, plain.find(',')) : count);
}

class RunReader {
 public:
  RunReader(Survey& survey, const StartedCommand& command, const Site& host)
      : survey_(survey), command_(command), host_(host), site_(container_on(host, "")) {}

  void read_run(std::size_t first) {
    OptionReader option(command_.words, first, run_flags, OptionReader::Listed::without_value);
    Strings rest = read_options(option);
    // What is not known may be further options, if an image still follows.
    while (rest.size() > 1 && !is_known(rest[0]) && !contains(rest[0], ":") &&
           std::any_of(rest.begin() + 1, rest.end(), [&](const std::string& word) {
             return contains(word, ":") && engine_of_image(survey_, word) != nullptr;
           })) {
      site_.add_doubt(rest[0]);
      option.skip_operand();
      rest = read_options(option);
    }
    if (rest.empty()) return;
    if (has_nvidia_runtime_) apply_nvidia_runtime(site_);
    site_.image = rest[0];
    if (!site_.name.empty()) survey_.named_containers[site_.name] = site_;
    if (site_.name.empty()) site_.name = survey_.unknowns.shown(rest[0]);
    start({rest.begin() + 1, rest.end()});
  }

  void read_exec(std::size_t first) {
    const auto name = std::ranges::find_if(command_.words, [&](const std::string& word) {
      return survey_.named_containers.contains(word);
    });
    if (name != command_.words.end()) site_ = survey_.named_containers.at(*name);
    OptionReader option(command_.words, first, run_flags, OptionReader::Listed::without_value);
    const Strings rest = read_options(option);
    if (rest.size() < 2) return;
    site_.name = survey_.unknowns.shown(rest[0]);
    site_.detours = host_.detours;
    if (name == command_.words.end()) {
      site_.gpus = {};
      site_.shared_memory = shared_memory_of_host;
      site_.has_other_variables = true;
    }
    read_command(survey_, {{rest.begin() + 1, rest.end()}, command_.place, command_.input}, site_);
  }

  // Such a container has the host's variables, GPUs, shared memory and usual folders.
  void read_apptainer(bool replaces_entry_point) {
    OptionReader option(command_.words, 2, apptainer_options);
    site_ = host_;
    site_.mounts = {{"", "/."}};
    bool has_gpus = false;
    for (const auto& [name, value] : host_.variables) {
      if (starts_with_any(name, {"APPTAINERENV_", "SINGULARITYENV_"}))
        site_.variables[name.substr(name.find('_') + 1)] = value;
    }
    while (option.next()) {
      has_gpus = has_gpus || has({"--nv", "--nvccli"}, option.name);
      if (option.name == "--rocm") add_device(survey_, "/dev/kfd", command_.place, site_);
      if (has({"--pwd", "--cwd"}, option.name)) site_.folder = option.value;
      for (const std::string& each : split(option.value, ",")) {
        if (has({"-B", "--bind"}, option.name))
          add_volume(contains(each, ":") ? each : each + ":" + each, host_, site_);
        if (option.name == "--env") add_variable(each);
      }
      if (has({"--env-file", "--mount"}, option.name)) apply(option.name, option.value);
    }
    const Strings rest = option.rest();
    if (rest.empty()) return;
    site_.gpus = has_gpus ? visible_gpus(host_)
                          : GivenGpus{.kind = GivenGpus::Kind::none,
                                      .count = 0,
                                      .other_device = site_.gpus.other_device};
    site_.variables.erase("CUDA_VISIBLE_DEVICES");
    site_.image = rest[0].starts_with("docker://") ? rest[0].substr(9) : rest[0];
    site_.name = file_name(survey_.unknowns.shown(rest[0]));
    if (replaces_entry_point) entry_point_ = Strings{};
    start({rest.begin() + 1, rest.end()});
  }

 private:
  Strings read_options(OptionReader& option) {
    while (option.next()) apply(option.name, option.value);
    for (const auto& [name, value] : own_variables_) site_.variables[name] = value;
    return option.rest();
  }

  void start(Strings arguments) {
    for (const auto& [name, value] : own_variables_) site_.variables[name] = value;
    read_container(survey_,
                   {entry_point_, std::move(arguments), command_.place, "", command_.input},
                   std::move(site_));
  }

  void add_variable(const std::string& text) { add_variable(text, own_variables_); }
  void add_variable(const std::string& text, Variables& variables) {
    const std::string name = text.substr(0, text.find('='));
    if (!is_known(name)) site_.add_doubt(name);
    if (name != text) {
      variables[name] = survey_.unless_secret(name, text.substr(name.size() + 1), command_.place);
    } else if (const auto value = host_.variable(name)) {
      variables[name] = *value;
    }
  }

  // Unlike compose, docker takes each line as it stands, quotes and all.
  void add_variable_file(const std::string& path) {
    const auto file = survey_.side_file(path, host_);
    for (const std::string& line : split(file ? file->text : "", "\n")) {
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      add_variable(line.substr(line.find_first_not_of(" \t")), site_.variables);
    }
    if (!file)
      site_.add_doubt(
          survey_.absent_settings("the container takes variables", path, command_.place));
  }

  void apply(const std::string& name, const std::string& value) {
    if (name == "-e" || name == "--env") add_variable(value);
    if (name == "--env-file") add_variable_file(value);
    if (name == "-v" || name == "--volume") add_volume(value, host_, site_);
    if (name == "--mount") {
      add_volume(field_of(value, {"source", "src"}),
                 field_of(value, {"target", "destination", "dst"}), host_, site_);
    }
    if (name == "--gpus") {
      const std::string other = site_.gpus.other_device;
      (site_.gpus = gpus_of_option(value)).other_device = other;
      site_.gpus.types = host_.gpus.types;
    }
    if (name == "--device") add_device(survey_, value, command_.place, site_);
    if (name == "--runtime") has_nvidia_runtime_ = value == "nvidia";
    if (name == "--ipc" && value == "host") has_hosts_memory_ = true;
    if (name == "--shm-size") set_shared_memory(survey_, value, command_.place, site_);
    if (has_hosts_memory_) site_.shared_memory = shared_memory_of_host;
    if (name == "--name") site_.name = survey_.unknowns.shown(value);
    if (name == "-w" || name == "--workdir") site_.folder = value;
    if (name == "--entrypoint") entry_point_ = value.empty() ? Strings{} : Strings{value};
  }

  Survey& survey_;
  const StartedCommand& command_;
  const Site& host_;
  Site site_;
  Variables own_variables_;  // These win over a file's, in any order.
  std::optional<Strings> entry_point_;
  bool has_nvidia_runtime_ = false;
  bool has_hosts_memory_ = false;
};

}  // namespace

Site container_on(const Site& host, const std::string& image) {
  return {.image = image,
          .base = host.base,
          .gpus = gpus_of_count("0"),
          .shared_memory = shared_memory_of_container,
          .doubt = host.doubt,
          .detours = host.detours};
}

void add_volume(const std::string& text, const Site& host, Site& container) {
  const Strings parts = split(text, ":", EmptyPieces::keep);
  if (parts.size() > 1) add_volume(parts[0], parts[1], host, container);
}

void add_volume(const std::string& source, const std::string& target, const Site& host,
                Site& container) {
  if (target.empty()) return;
  const bool is_path = source.find_first_of("./\x01") == 0 && !host.image;
  const std::string place = path_from("", target);
  const std::string whole = path_from(host.folder, source);
  container.mounts.push_back({place, is_path ? whole : "", "the volume " + source});
  if (place == "/dev/shm") container.shared_memory = shared_memory_of_host;
  for (const auto& [path, content] : host.written_files) {
    if (is_path && whole == "." && !path.starts_with('/'))
      container.written_files[place + "/" + path] = content;
    if (is_path && (path + "/").starts_with(whole + "/"))
      container.written_files[place + path.substr(whole.size())] = content;
  }
}

void add_device(Survey& survey, const std::string& device, const FileLine& place, Site& container) {
  GivenGpus& gpus = container.gpus;
  if (device.starts_with("nvidia.com/gpu=")) {
    const bool is_counted = gpus.count && !device.ends_with("all") && is_known(device);
    gpus.count = is_counted ? std::optional(*gpus.count + 1) : std::nullopt;
    gpus.kind = GivenGpus::Kind::some;
  } else if (starts_with_any(device, {"/dev/kfd", "/dev/dri", "/dev/davinci", "/dev/neuron",
                                      "/dev/accel", "amd.com/", "intel.com/"})) {
    gpus = {.kind = GivenGpus::Kind::some,
            .other_device = survey.unknowns.add(
                {device,
                 fmt::format("it runs on {}, and archreg describes only NVIDIA's GPUs",
                             device.substr(0, device.find(':'))),
                 place})};
  }
}

void set_shared_memory(Survey& survey, const std::string& size, const FileLine& place,
                       Site& container) {
  const auto bytes = docker_size(size);
  container.shared_memory = bytes.value_or(shared_memory_of_host);
  container.open_shared_memory = is_known(size) ? "" : size;
  if (!bytes && is_known(size)) {
    container.add_doubt(
        survey.unknowns.add({"...", fmt::format("'{}' is no size for /dev/shm", size), place,
                             "Write one such as 2g."}));
  }
}

void apply_nvidia_runtime(Site& container) {
  if (container.gpus.kind == GivenGpus::Kind::none)
    container.gpus = gpus_of_list(container.variable("NVIDIA_VISIBLE_DEVICES").value_or("all"));
}

bool read_container_tool(Survey& survey, const StartedCommand& command, const Site& host) {
  const Strings& words = command.words;
  const std::string program = file_name(words[0]);
  if (has({"apptainer", "singularity"}, program)) {
    if (words.size() > 2 && has({"run", "exec"}, words[1]))
      RunReader(survey, command, host).read_apptainer(words[1] == "exec");
    return true;
  }
  const bool is_tool = has({"docker", "podman", "nerdctl", "nvidia-docker"}, program);
  if (!is_tool && is_known(program)) return false;
  OptionReader option(words, 1, "-H --host -c --context --config -l --log-level --url --root");
  while (option.next()) {
  }
  std::size_t at = words.size() - option.rest().size();
  if (at < words.size() && words[at] == "container") ++at;
  const std::string verb = at < words.size() ? words[at] : "";
  if (verb == "run" || verb == "create") {
    RunReader(survey, command, host).read_run(at + 1);
  } else if (verb == "exec" && is_tool) {
    RunReader(survey, command, host).read_exec(at + 1);
  } else {
    return is_tool && !has({"compose", "service"}, verb);
  }
  return true;
}

}  // namespace archreg
