#include "cli/file_checks.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/deployed/deployed_launch.hpp"
#include "check/deployed/obstacle.hpp"
#include "cli/engine_choice.hpp"
#include "cli/model_checks.hpp"
#include "deployment/containers.hpp"
#include "deployment/deployment_files.hpp"
#include "deployment/mounts.hpp"
#include "model/hub_cache.hpp"
#include "registry/discovery.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

Survey new_survey(const Invocation& call) {
  Survey survey{.guides = read_container_guides(
                    find_adapters(call.settings, Installation::of_this_program())),
                .caller = call.environment,
                .given = call.settings.env};
  for (const std::string& text : call.line.check.mounts) survey.mounts.push_back(parse_mount(text));
  return survey;
}

// A fix's command has variables in the place of its secrets, and those must stay.
std::string masked_command(const std::string& command, const Secrets& secrets) {
  Strings words = split(command, " ", EmptyPieces::keep);
  for (std::string& word : words) {
    if (!word.ends_with(":?}\"")) word = secrets.masked(word);
  }
  return join(words, " ");
}

void mask_texts(Json& json, const Secrets& secrets) {
  if (json.is_string()) json = secrets.masked(json.get<std::string>());
  if (!json.is_structured()) return;
  for (const auto& [key, item] : json.items()) {
    if (key == "command" && item.is_string()) {
      item = masked_command(item.get<std::string>(), secrets);
    } else {
      mask_texts(item, secrets);
    }
  }
}

class FileChecks {
 public:
  FileChecks(Invocation call, Survey& survey) : call_(std::move(call)), survey_(survey) {
    if (call_.line.flags.contains("server"))
      throw UsageError("a daemon has one version and its own variables; leave out --server");
    call_.settings.server.clear();
    check_named_paths(call_.settings, Installation::of_this_program());
    for (const auto& [name, value] : Environment(call_.environment)) {
      const auto is_engines = [&](const ContainerGuide& guide) {
        return guide.reads_variable(name) && !is_listed(guide.set_aside, "$" + name);
      };
      if (std::ranges::any_of(survey.guides, is_engines)) call_.environment.unset(name);
    }
  }

  CheckedModels run() {
    for (const std::string& mark : survey_.left_out) {
      if (options_.is_strict) {
        survey_.add_unread(mark, {.name = "left out"});
      } else {
        print_notice("warning: " + Secrets(call_.environment).masked(survey_.notice(mark)));
      }
    }
    for (const FoundLaunch& found : survey_.launches) add(found);
    for (auto& [key, group] : groups_) check(group, with_engines(call_, group.engines));
    check(unjudged_, call_);
    CheckedModels all;
    for (Entry& entry : entries_) {
      for (CheckedModel& answer : entry.answers) all.push_back(finished(std::move(answer), entry));
    }
    return all;
  }

 private:
  struct Entry {
    const FoundLaunch& found;
    std::string model;
    Json facts;
    CheckedModels answers;
    bool is_router = false;
  };
  struct Group {
    std::vector<NamedSource> engines;
    ModelOrders orders;
    std::vector<std::size_t> entries;  // One for each order.
  };

  const EngineChoice& choice_for(const Manifest& adapter, const LaunchVersion& version) {
    const std::string key = join({adapter.kind, version.release.text(), version.why_unknown}, "\n");
    if (!choices_.contains(key)) choices_[key] = choose_engine_for(call_, adapter, version);
    return choices_[key];
  }

  void leave_unjudged(std::size_t entry, const Diagnosis& obstacle) {
    unjudged_.orders.push_back(
        {entries_[entry].model, {.is_strict = options_.is_strict, .obstacle = obstacle}});
    unjudged_.entries.push_back(entry);
  }

  void add(const FoundLaunch& found) {
    DeployedLaunch deployed = prepare_launch(survey_, found, options_.terms);
    const std::size_t entry = entries_.size();
    entries_.push_back({found, deployed.model, std::move(deployed.facts)});
    if (deployed.obstacle) return leave_unjudged(entry, *deployed.obstacle);
    const Launch& launch = deployed.launch;
    const EngineChoice& choice = choice_for(*launch.manifest, deployed.version);
    Diagnosis doubt = Obstacle(found.place, choice.doubt, "").diagnosis();
    doubt.remedy = choice.remedy;
    if (choice.engines.empty()) return leave_unjudged(entry, doubt);
    Strings key;
    for (const NamedSource& each : choice.engines) key.push_back(each.release().text() + each.path);
    Group& group = groups_[key];
    entries_[entry].is_router = launch.is_router;
    group.engines = choice.engines;
    for (RehearsalTerms& terms : deployed.terms) {
      if (!choice.doubt.empty()) {
        terms.version_doubt = doubt.summary;
        terms.program = {};  // Another version may be entered in another way.
      }
      for (const LaunchedModel& model : launch.models) {
        group.orders.push_back({model.name, options_for(launch, terms, model)});
        group.entries.push_back(entry);
      }
    }
  }

  CheckOptions options_for(const Launch& launch, RehearsalTerms terms,
                           const LaunchedModel& model) const {
    terms.arguments.insert(terms.arguments.begin(), model.own_arguments.begin(),
                           model.own_arguments.end());
    if (!terms.program.is_module) terms.program.name = file_name(terms.program.name);
    return {.reads_values = options_.reads_values,
            .is_strict = options_.is_strict,
            .terms = std::move(terms),
            .engine_kind = launch.manifest->kind,
            .launch_lead = launch.lead,
            .needs_exact_model = !launch.names_repository};
  }

  // A model that cannot be read is one launch's trouble, and not the file's.
  void check(const Group& group, const Invocation& call) {
    for (CheckedModel& answer : check_models(call, group.orders)) {
      const std::size_t entry = group.entries.at(answer.order);
      if (answer.is_error() && &group != &unjudged_) {
        leave_unjudged(
            entry, Obstacle(entries_[entry].found.place, member_text(answer.answer, "error"), "")
                       .diagnosis());
      } else {
        if (entries_[entry].is_router) answer.answer["name"] = answer.name;
        entries_[entry].answers.push_back(std::move(answer));
      }
    }
  }

  // The engine's advice to unset such a variable is of no use in a pod.
  void blame_service(Json& diagnosis, const Site& site) const {
    if (!diagnosis.is_object()) return;
    for (const std::string& name : site.cluster_names) {
      const bool is_blamed = contains(member_text(diagnosis, "summary"), name) ||
                             member(member(diagnosis, "fix"), "environment").contains(name);
      if (!is_blamed || site.variables.contains(name)) continue;
      const Unknown& origin = *survey_.unknowns.first_in(site.cluster_variables->at(name));
      diagnosis["remedy"] = fmt::format(
          "{} As for {}, {} ({}): write enableServiceLinks: false in the pod's spec, or rename the "
          "Service.",
          member_text(diagnosis, "remedy"), name, origin.reason, origin.place.text());
    }
  }

  CheckedModel finished(CheckedModel checked, const Entry& entry) const {
    const Site& site = entry.found.site;
    Json& answer = checked.answer;
    if (answer.contains("diagnosis")) blame_service(answer["diagnosis"], site);
    for (Json& result : answer["results"]) {
      if (result.contains("diagnosis")) blame_service(result["diagnosis"], site);
    }
    Secrets secrets(call_.environment);
    Environment own;
    for (const auto& [name, value] : site.variables) {
      if (is_known(value)) own.set(name, value);
    }
    secrets.learn(own);
    Strings words = entry.found.arguments;
    for (std::string& word : words) word = word.substr(0, word.find(unknown_start));
    secrets.learn_arguments(words);
    const FileLine& place = entry.found.place;
    const std::string model = answer.contains("name") ? member_text(answer, "name") : entry.model;
    answer["launch"] = entry.facts;
    answer["source"] = {{"file", place.file}, {"line", place.line}, {"name", site.name}};
    if (const auto after = survey_.templates.upper_bound(place);
        after != survey_.templates.begin() && std::prev(after)->first.file == place.file)
      answer["source"]["template"] = std::prev(after)->second;
    mask_texts(answer, secrets);
    checked.name = secrets.masked(
        fmt::format("{}: {}{}", place.text(), site.name, model.empty() ? "" : " (" + model + ")"));
    return checked;
  }

  Invocation call_;
  const CheckOptions& options_ = call_.line.check;
  Survey& survey_;
  std::vector<Entry> entries_;
  std::map<std::string, EngineChoice> choices_;
  std::map<Strings, Group> groups_;
  Group unjudged_;
};

}  // namespace

CheckedModels check_deployment_files(const Invocation& call) {
  Survey survey = new_survey(call);
  std::vector<DeploymentFile> files;
  for (const std::string& name : call.line.check.deployment_files)
    files.push_back(load_deployment_file(name));
  try {
    read_deployment_files(survey, files);
  } catch (const UsageError& error) {
    throw UsageError(Secrets(call.environment).masked(error.what()));
  }
  return FileChecks(call, survey).run();
}

std::optional<CheckedModels> check_deployment_command(const Invocation& call) {
  Survey survey = new_survey(call);
  if (!read_deployment_command(survey, call.line.check.launch)) return std::nullopt;
  return FileChecks(call, survey).run();
}

Strings with_program(const Invocation& call, const Strings& words) {
  const std::string& first = words.at(0);
  const bool is_model =
      is_folder(first) || (!exists(first) && contains(first, "/") && is_hub_name(first));
  if (words.size() == 1 || (!first.starts_with('-') && !is_model)) return words;
  const Survey survey = new_survey(call);
  std::vector<const ContainerGuide*> candidates;
  for (const ContainerGuide& guide : survey.guides) {
    const auto is_its = [&](const NamedSource& each) {
      return names_engine_of(each, *guide.engine);
    };
    if (call.settings.engines.empty()
            ? call.environment.find_program(guide.engine->programs[0]).has_value()
            : std::ranges::any_of(call.settings.engines, is_its))
      candidates.push_back(&guide);
  }
  const ContainerGuide* guide =
      candidates.size() == 1 ? candidates[0] : engine_of_arguments(survey, words);
  if (guide == nullptr)
    throw UsageError(
        "these arguments do not tell their engine; put its program or its image before them");
  const Manifest& engine = *guide->engine;
  Strings launch{engine.programs[0]};
  if (!engine.launch.subcommands.empty()) launch.push_back(engine.launch.subcommands[0]);
  // Every version has the module, which takes the model as an option.
  if (first.starts_with('-') && !engine.launch.modules.empty())
    launch = {"python3", "-I", "-m", engine.launch.modules[0]};
  launch.insert(launch.end(), words.begin(), words.end());
  return launch;
}

}  // namespace archreg
