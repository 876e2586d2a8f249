#include "deployment/deployment_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "deployment/charts.hpp"
#include "deployment/compose.hpp"
#include "deployment/container_run.hpp"
#include "deployment/containers.hpp"
#include "deployment/kubernetes/workloads.hpp"
#include "deployment/limits.hpp"
#include "deployment/shell/script.hpp"
#include "deployment/wrappers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// A script may happen to be YAML too, but is never a mapping with these keys.
bool looks_like_yaml(const std::string& name, const std::string& text) {
  if (text.starts_with("#!") || name.ends_with(".sh")) return false;
  if (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) return true;
  static const Pattern start(
      R"(\A(---|%YAML|- |\{\s*("|\{|\w+:|\z)|\[\s*(\{|\z)|"?[\w.-]+"?:(\s|\z)))");
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t end = std::min(rest.find('\n'), rest.size() - 1);
    const std::string_view line = trim(rest.substr(0, end + 1));
    if (!line.empty() && !line.starts_with('#')) return start.find(line.substr(0, 256)).has_value();
    rest.remove_prefix(end + 1);
  }
  return false;
}

std::vector<Yaml> documents_of(const std::string& name, const std::string& text) {
  try {
    return parse_yaml_tree(text, name);
  } catch (const MalformedYaml& error) {
    static const Pattern action(R"(\{\{-? ?(\.|\$|if |include |range |with |toYaml ))");
    if (!action.find(text)) throw;
    throw UsageError(
        fmt::format("{}; it seems to be a template, so render it first: helm template CHART | "
                    "archreg check -f -",
                    error.what()));
  }
}

Site this_host(const Survey& survey, const std::string& folder) {
  Site site{.base = folder, .folder = ".", .has_other_variables = true};
  if (const auto home = survey.caller.find("HOME")) site.variables["HOME"] = *home;
  for (const auto& [name, value] : survey.given) site.variables[name] = without_mark_bytes(value);
  return site;
}

void read_script_file(Survey& survey, const std::string& name, const std::string& text) {
  const std::string first_line = text.substr(0, text.find('\n'));
  const std::size_t first = survey.launches.size();
  survey.lost_track.clear();
  shell::read_script(survey,
                     {.text = text,
                      .origin = {{name}},
                      .path = name == "-" ? "sh" : absolute_path(name),
                      .is_bash = !first_line.starts_with("#!") ||
                                 !(first_line.ends_with("/sh") || first_line.ends_with(" sh"))},
                     this_host(survey, contains(name, "/") ? parent_folder(name) : "."));
  for (std::size_t index = first; index < survey.launches.size(); ++index) {
    FoundLaunch& launch = survey.launches[index];
    if (launch.site.name.empty())
      launch.site.name = launch.guide != nullptr ? launch.guide->engine->kind : "script";
  }
}

void begin_survey(Survey& survey) {
  survey.steps_left = limits::steps;
  survey.checkout.add_around(".");
  for (const Mount& mount : survey.mounts) survey.checkout.add(mount.source);
}

[[noreturn]] void refuse_without_launch(const Survey& survey, const std::string& name) {
  Strings engines;
  for (const ContainerGuide& guide : survey.guides) engines.push_back(guide.engine->kind);
  throw UsageError(
      fmt::format("{} holds no launch of {}{}", name == "-" ? "stdin" : name, join(engines, " or "),
                  survey.left_out.empty() ? "" : " (" + survey.notice(survey.left_out[0]) + ")"));
}

}  // namespace

DeploymentFile load_deployment_file(const std::string& name) {
  const std::string shown = name == "-" ? "stdin" : name;
  if (is_folder(name))
    throw UsageError(shown +
                     " is a folder; name its files, or pipe in what helm or kustomize makes of it");
  // This waits for a pipe's writer, as that of <(helm template .).
  const Descriptor file(name == "-" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  while (file && bytes.size() <= limits::file_bytes && read_some(file.get(), bytes)) {
  }
  if (bytes.size() > limits::file_bytes)
    throw UsageError(shown + " is larger than the limit of 32 MiB");
  if (!file || errno != 0)
    throw UsageError(fmt::format("cannot read {}: {}", shown, error_text(errno)));
  return {name, std::move(bytes)};
}

void read_deployment_files(Survey& survey, const std::vector<DeploymentFile>& files) {
  kubernetes::Cluster cluster(survey);
  std::vector<Yaml> compose_files;
  std::map<std::string, std::size_t> places;
  begin_survey(survey);
  for (const DeploymentFile& file : files)
    survey.checkout.add_around(parent_folder(absolute_path(file.name)));
  for (const DeploymentFile& file : files) {
    if (!places.emplace(file.name, places.size()).second) continue;
    survey.steps_left += file.bytes.size();
    const std::string text = clean_text(file.bytes, file.name == "-" ? "stdin" : file.name);
    // As in a pipe from a command that failed.
    if (file.name == "-" && trim(text).empty()) throw UsageError("stdin is empty");
    const std::size_t earlier =
        survey.launches.size() + cluster.objects().size() + compose_files.size();
    if (looks_like_yaml(file.name, text)) {
      note_templates(survey, file.name, text);
      for (const Yaml& document : documents_of(file.name, text))
        is_compose_file(document) ? compose_files.push_back(document) : cluster.add(document);
    } else {
      read_script_file(survey, file.name, text);
    }
    // One that holds only a ConfigMap, say, may serve the others.
    if (survey.launches.size() + cluster.objects().size() + compose_files.size() == earlier)
      refuse_without_launch(survey, file.name);
  }
  kubernetes::read_workloads(survey, cluster);
  read_compose_files(survey, compose_files);
  if (survey.launches.empty()) refuse_without_launch(survey, files.at(0).name);
  std::ranges::stable_sort(survey.launches, {}, [&](const FoundLaunch& launch) {
    return places.contains(launch.place.file) ? places[launch.place.file] : places.size();
  });
}

bool read_deployment_command(Survey& survey, const Strings& typed) {
  Strings words;
  std::ranges::transform(typed, std::back_inserter(words), without_mark_bytes);
  begin_survey(survey);
  // What the caller typed is the caller's own choice.
  for (const std::string& each : split(join(typed, " "), " :=,")) {
    if (exists(each))
      survey.checkout.add_around(is_folder(each) ? each : parent_folder(absolute_path(each)));
  }
  Site site = this_host(survey, ".");
  site.has_other_variables = false;
  for (const auto& [name, value] : survey.caller)
    site.variables.emplace(name, without_mark_bytes(value));
  const FileLine place{"the command"};
  if (contains(words.at(0), "=")) words.insert(words.begin(), "env");
  while (!words.empty() && take_wrapper(words, site)) {
  }
  if (words.empty()) return false;
  if (has({"docker", "podman", "nerdctl", "apptainer", "singularity", "sh", "bash", "dash", "zsh",
           "srun", "sbatch"},
          file_name(words[0]))) {
    read_command(survey, {words, place}, std::move(site));
  } else if (const ContainerGuide* guide = engine_of_image(survey, words[0]);
             guide != nullptr && !exists(words[0]) &&
             (contains(words[0], ":") || guide->stock_image(ImageName::of(words[0])) != nullptr)) {
    Site container = container_on(site, words[0]);
    container.name = words[0];
    // Nothing says what it is given, so its paths are taken to be this host's.
    container.mounts = {{"", "/."}};
    container.folder = absolute_path(".");
    container.gpus = {};
    container.shared_memory = shared_memory_of_host;
    read_container(survey, {.arguments = {words.begin() + 1, words.end()}, .place = place},
                   std::move(container));
  } else {
    return false;
  }
  if (survey.launches.empty()) refuse_without_launch(survey, place.file);
  return true;
}

}  // namespace archreg
