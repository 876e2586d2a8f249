#include "deployment/slurm.hpp"

#include <utility>

#include "deployment/container_run.hpp"
#include "deployment/containers.hpp"
#include "deployment/gpus.hpp"
#include "deployment/wrappers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::string_view slurm_options =
    "-A --account -C --constraint -c --cpus-per-task -D --chdir -d --dependency -e --error -G "
    "--gpus "
    "--gres --gpus-per-node --gpus-per-task -J --job-name --mem -N --nodes -n --ntasks "
    "--ntasks-per-node -o --output -p --partition -q --qos -t --time -w --nodelist -x --exclude "
    "--export --wrap --container-image --container-mounts --container-workdir --cpu-bind --mpi "
    "--jobid -a --array -r --relative";

struct SlurmRequest {
  Variables options;

  // Gives the words after the options.
  Strings read(const Strings& words, std::size_t first) {
    static const Variables long_names{{"-C", "--constraint"}, {"-c", "--cpus-per-task"},
                                      {"-G", "--gpus"},       {"-J", "--job-name"},
                                      {"-N", "--nodes"},      {"-n", "--ntasks"}};
    OptionReader option(words, first, slurm_options);
    while (option.next())
      options[long_names.contains(option.name) ? long_names.at(option.name) : option.name] =
          option.value;
    return option.rest();
  }

  std::string get(const std::string& name) const {
    return options.contains(name) ? options.at(name) : "";
  }
  unsigned count(const std::string& name, unsigned otherwise) const {
    return std::max(parse_number<std::uint16_t>(get(name)).value_or(otherwise), std::uint16_t{1});
  }

  // Each of these is [TYPE:]COUNT, and says how many of them a host has.
  void apply_gpus(GivenGpus& gpus) const {
    gpus.hosts = count("--nodes", gpus.hosts);
    const auto take = [&](const std::string& text, unsigned over = 1) {
      const Strings parts = split(text, ":");
      if (parts.empty()) return;
      const auto number = parse_number<std::uint16_t>(parts.back());
      gpus.count = is_known(parts.back()) ? std::optional(number.value_or(1) / over) : std::nullopt;
      gpus.open_count = gpus.count ? "" : parts.back();
      gpus.kind = gpus.count == 0U ? GivenGpus::Kind::none : GivenGpus::Kind::some;
      if (parts.size() > 1 || (!number && is_known(parts[0]))) gpus.types = {parts[0]};
    };
    take(get("--gpus"), gpus.hosts);
    take(get("--gpus-per-task"));
    take(get("--gpus-per-node"));
    for (const std::string& resource : split(get("--gres"), ",")) {
      if (resource == "gpu" || resource.starts_with("gpu:"))
        take(resource == "gpu" ? "1" : resource.substr(4));
    }
    Strings types = split(get("--constraint"), "|&,[]()\"'");
    std::erase_if(types, [](const std::string& each) { return !gpu_named_by(each); });
    if (!types.empty()) gpus.types = std::move(types);
  }

  void apply(Survey& survey, const FileLine& place, Site& site) const {
    apply_gpus(site.gpus);
    if (site.name.empty()) site.name = get("--job-name");
    const auto set = [&](const char* name, const std::string& value) {
      if (!value.empty()) site.variables[name] = value;
    };
    for (const char* name : {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"})
      set(name, std::to_string(site.gpus.hosts));
    if (site.gpus.count) set("SLURM_GPUS_ON_NODE", std::to_string(*site.gpus.count));
    set("SLURM_GPUS_PER_NODE", get("--gpus-per-node"));
    set("SLURM_GPUS", get("--gpus"));
    set("SLURM_CPUS_PER_TASK", get("--cpus-per-task"));
    set("SLURM_JOB_NAME", get("--job-name"));
    set("SLURM_SUBMIT_DIR", ".");
    for (const auto& [name, example] : {std::pair{"SLURM_JOB_ID", "1"},
                                        {"SLURM_JOBID", "1"},
                                        {"SLURM_NODEID", "0"},
                                        {"SLURM_PROCID", "0"},
                                        {"SLURMD_NODENAME", "localhost"}}) {
      set(name, survey.unknowns.add({std::string("${") + name + "}",
                                     std::string("Slurm sets $") + name, place, "", example}));
    }
  }
};

}  // namespace

void take_slurm_directives(Survey& survey, const std::string& script, const TextOrigin& origin,
                           Site& site) {
  const Variables given = std::exchange(site.slurm_options, {});
  if (!contains(script, "#SBATCH")) return;
  SlurmRequest request;
  for (const std::string& line : split(script, "\n")) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;  // Slurm reads no further.
    if (line.starts_with("#SBATCH"))
      request.read(split(replace_all(line.substr(0, line.find(" #")), "\"", ""), " \t"), 1);
  }
  for (const auto& [name, value] : given) request.options[name] = value;
  if (!request.options.empty()) request.apply(survey, origin.start, site);
}

bool read_slurm_command(Survey& survey, const StartedCommand& command, const Site& host) {
  const std::string program = file_name(command.words[0]);
  if (program != "srun" && program != "sbatch") return false;
  SlurmRequest request;
  Strings rest = request.read(command.words, 1);
  Site site = host;
  request.apply(survey, command.place, site);
  // One step on one host may still lead a cluster of them all.
  site.gpus.hosts = std::max(site.gpus.hosts, host.gpus.hosts);
  if (program == "sbatch") {
    if (request.options.contains("--wrap")) rest = {"-c", request.get("--wrap")};
    rest.insert(rest.begin(), "bash");
    site.slurm_options = request.options;
  }
  const std::string image = request.get("--container-image");
  if (image.empty()) {
    read_command(survey, {std::move(rest), command.place, command.input}, std::move(site));
    return true;
  }
  site.image = replace_all(image, "#", "/");
  site.folder = request.get("--container-workdir");
  for (const std::string& each : split(request.get("--container-mounts"), ","))
    add_volume(each, host, site);
  read_container(survey, {Strings{}, std::move(rest), command.place}, std::move(site));
  return true;
}

}  // namespace archreg
