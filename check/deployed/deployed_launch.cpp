#include "check/deployed/deployed_launch.hpp"

#include <fmt/format.h>

#include "check/deployed/local_words.hpp"
#include "check/deployed/obstacle.hpp"
#include "check/deployed/settings_file.hpp"
#include "check/launch_options.hpp"
#include "deployment/gpus.hpp"
#include "deployment/mounts.hpp"
#include "model/hub/reference.hpp"
#include "model/hub_cache.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

Strings shown_words(const Survey& survey, Strings words) {
  for (std::string& word : words) word = survey.unknowns.shown(word);
  return words;
}

// This looks at no file, so it also serves a launch that cannot be followed.
std::string model_as_written(const Survey& survey, const FoundLaunch& found,
                             const Strings& arguments) {
  LaunchSyntax syntax = found.guide->engine->launch;
  syntax.settings_options.clear();
  Environment variables;
  for (const auto& [name, value] : found.site.variables) variables.set(name, value);
  LaunchOptions options(arguments, syntax, variables);
  std::string model = options.find(syntax.hub_options);
  if (model.empty()) model = options.find(syntax.model_options);
  if (model.empty() && !syntax.subcommands.empty()) model = options.take_positional_model();
  for (const Strings* others : {&syntax.folder_options, &syntax.unread_options}) {
    if (model.empty()) model = options.find(*others);
  }
  return survey.unknowns.shown(model);
}

Json facts_of(const Survey& survey, const FoundLaunch& found, const DeployedLaunch& deployed) {
  const GivenGpus gpus = visible_gpus(found.site);
  Strings devices;
  for (const std::string& type : gpus.types)
    devices.push_back(gpu_named_by(type).value_or(survey.unknowns.shown(type)));
  const bool has_own_memory = found.site.shared_memory != shared_memory_of_host;
  return {
      {"engine", found.guide != nullptr ? Json(found.guide->engine->kind) : Json()},
      {"image", text_or_null(survey.unknowns.shown(found.site.image.value_or("")))},
      {"version", text_or_null(deployed.version.release.version)},
      {"model", text_or_null(deployed.model)},
      {"arguments", found.program.empty() ? Json() : Json(shown_words(survey, found.arguments))},
      {"gpus", gpus.count ? Json(*gpus.count) : Json()},
      {"devices", devices},
      {"shared_memory_bytes", has_own_memory ? Json(found.site.shared_memory) : Json()}};
}

class LaunchPreparer {
 public:
  LaunchPreparer(Survey& survey, const FoundLaunch& found, DeployedLaunch& deployed)
      : survey_(survey), found_(found), deployed_(deployed), local_(survey, found) {}

  void prepare(const UnfoldedLaunch& unfolded, RehearsalTerms terms) {
    const Strings arguments = local_.arguments(unfolded.arguments);
    Environment variables;
    for (const auto& [name, value] : local_.variables()) variables.set(name, value);
    Launch& launch = deployed_.launch = parse(arguments, variables);
    if (launch.obstacle)
      throw Obstacle(found_.place, without_stop(launch.obstacle->summary), launch.obstacle->remedy);
    for (LaunchedModel& model : launch.models) locate(model.name, launch.names_repository);
    for (const auto& [name, value] : variables) {
      if (!has(launch.model_variables, name)) terms.variables[name] = value;
    }
    terms.arguments = launch.arguments;
    terms.given_files = local_.given_files;
    if (!unfolded.settings_option.empty() && unfolded.remaining_settings != "{}") {
      std::ranges::copy(unfolded.settings_option, std::back_inserter(terms.arguments));
      terms.given_files[unfolded.settings_option[1]] = unfolded.remaining_settings;
    }
    // The program is never the file's: only its name says how the engine is entered.
    if (!found_.is_program_assumed) terms.program = launch.program;
    if (!launch.trusts_model_code) terms.code = ModelCode::left_out;
    if (!terms.shared_memory) {
      require_known(found_.site.open_shared_memory, "--shm-size");
      terms.shared_memory = found_.site.shared_memory;
    }
    launch.lead.variables = local_.shown_variables;
    launch.lead.shown_paths = local_.shown_paths;
    launch.lead.kept_arguments = local_.set_aside;
    add_terms(std::move(terms), arguments);
  }

 private:
  static std::string without_stop(const std::string& sentence) {
    return sentence.substr(0, sentence.find_last_not_of('.') + 1);
  }

  void require_known(const std::string& text, const std::string& option) const {
    const Unknown* unknown = survey_.unknowns.first_in(survey_.unknowns.with_stand_ins(text));
    if (unknown == nullptr) return;
    throw Obstacle(unknown->place, unknown->reason,
                   unknown->remedy.empty()
                       ? fmt::format("Give {}.", option)
                       : fmt::format("{} Or give {}.", unknown->remedy, option));
  }

  Launch parse(const Strings& arguments, const Environment& variables) const {
    Strings words = shown_words(survey_, found_.program);
    words[0] = file_name(words[0]);
    words.insert(words.end(), arguments.begin(), arguments.end());
    if (deployed_.model.empty())
      throw Obstacle(found_.place, "archreg finds no model in the launch", "Name the model in it.");
    try {
      Launch launch = parse_launch(words, {found_.guide->engine}, variables);
      if (is_known(found_.program[0])) launch.lead.words[0] = found_.program[0];
      return launch;
    } catch (const UsageError& error) {
      throw Obstacle(found_.place, error.what(), "");
    }
  }

  // Where the container's own cache is within reach, it is asked before the caller's.
  std::optional<std::string> in_own_cache(const std::string& name) const {
    const Site& site = found_.site;
    const std::string home = site.variable("HF_HOME").value_or("/root/.cache/huggingface");
    const std::string cache = site.variable("HF_HUB_CACHE").value_or(home + "/hub");
    const Reached folder = reach(cache, site, survey_.mounts);
    try {
      if (!is_folder(folder.here)) return std::nullopt;
      return find_in_hub_cache(name, Environment({"HF_HUB_CACHE=" + absolute_path(folder.here)}));
    } catch (const UsageError&) {
      return std::nullopt;
    }
  }

  void locate(std::string& name, bool names_repository) {
    if (local_.shown_paths.contains(name) || deployed_.launch.is_router) return;
    if (name.starts_with("hf://") && local_.shown_paths.contains(name.substr(0, name.rfind('@')))) {
      name.resize(name.rfind('@'));  // The mount is the whole truth.
      return;
    }
    if (contains(name, "://")) {
      throw Obstacle(found_.place, fmt::format("archreg reads no model from {}", name),
                     "Check the launch with a local copy in its place.");
    }
    if (!is_hub_name(name.substr(0, name.find_first_of("@:")))) {
      throw Obstacle(found_.place,
                     fmt::format("the model {} is neither a file here nor a name on the hub", name),
                     fmt::format("Say where it is with --mount {}=PATH.", shell_word(name)));
    }
    if (const auto cached = names_repository ? std::nullopt : in_own_cache(name)) {
      name = *cached;
      return;
    }
    for (const char* variable : {"HF_ENDPOINT", "MODEL_ENDPOINT"}) {
      const std::string own =
          path_from("", survey_.unknowns.shown(found_.site.variable(variable).value_or("")));
      if (own.empty() || own == path_from("", hub_endpoint(survey_.caller))) continue;
      throw Obstacle(
          found_.place,
          fmt::format(
              "${} has it fetch its model from another hub, where a file cannot send archreg",
              variable),
          "If you trust that hub with your token, run archreg with HF_ENDPOINT set to it.");
    }
    // A folder of that name here is not the container's.
    if (exists(name)) name = "hf://" + name;
  }

  void add_terms(RehearsalTerms terms, const Strings& arguments) {
    const GivenGpus gpus = visible_gpus(found_.site);
    if (!terms.gpu && !gpus.other_device.empty()) {
      const Unknown& device = *survey_.unknowns.first_in(gpus.other_device);
      throw Obstacle(device.place, device.reason,
                     "To judge it as if on one of those, give --device.");
    }
    if (!terms.devices) require_known(gpus.open_count, "--devices");
    // Without such an option, one engine spreads over a cluster of all the hosts.
    const bool counts_hosts = std::ranges::any_of(arguments, [&](const std::string& word) {
      return is_listed(found_.guide->host_counts, word.substr(0, word.find('=')));
    });
    if (!terms.devices && gpus.count.value_or(0) > 0)
      terms.devices = std::min(*gpus.count * (counts_hosts ? 1 : gpus.hosts), most_described_gpus);
    if (!terms.gpu && gpus.kind != GivenGpus::Kind::unsaid && !(terms.devices && gpus.count == 0U))
      terms.is_given_gpu = gpus.kind == GivenGpus::Kind::some;
    if (terms.gpu || gpus.types.empty()) return deployed_.terms.push_back(std::move(terms));
    for (const std::string& type : gpus.types) {
      const auto name = gpu_named_by(type);
      if (!name) {
        throw Obstacle(
            found_.place,
            fmt::format("archreg cannot tell which GPU '{}' is", survey_.unknowns.shown(type)),
            "Name it with --device.");
      }
      deployed_.terms.emplace_back(terms).gpu = parse_gpu(*name);
    }
  }

  Survey& survey_;
  const FoundLaunch& found_;
  DeployedLaunch& deployed_;
  LocalWords local_;
};

}  // namespace

DeployedLaunch prepare_launch(Survey& survey, const FoundLaunch& found,
                              const RehearsalTerms& asked) {
  DeployedLaunch deployed;
  try {
    UnfoldedLaunch unfolded;
    if (found.guide != nullptr) {
      deployed.version = version_of(survey, found);
      if (!found.program.empty()) deployed.model = model_as_written(survey, found, found.arguments);
    }
    if (!found.program.empty()) {
      unfolded = unfold_settings_file(survey, found);
      deployed.model = model_as_written(survey, found, unfolded.arguments);
    }
    if (const Unknown* doubt = survey.unknowns.first_in(found.site.doubt)) throw Obstacle(*doubt);
    LaunchPreparer(survey, found, deployed).prepare(unfolded, asked);
  } catch (const Obstacle& obstacle) {
    deployed = {
        .model = deployed.model, .version = deployed.version, .obstacle = obstacle.diagnosis()};
  }
  deployed.facts = facts_of(survey, found, deployed);
  return deployed;
}

}  // namespace archreg
