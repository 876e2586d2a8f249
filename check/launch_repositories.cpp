#include "check/launch_repositories.hpp"

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

FileChoice::Part part_of_kind(const std::string& kind) {
  using enum FileChoice::Part;
  if (kind == "tokenizer") return tokenizer;
  if (kind == "config") return config;
  return kind == "gguf" ? gguf : weights;
}

// "hf://ORG/NAME" counts as its repository too.
HubName repository_of_model(const std::string& model) {
  return HubName(model.starts_with("hf://") ? model.substr(5) : model);
}

}  // namespace

OutOfReach::OutOfReach(const std::string& name, const std::string& reason)
    : diagnosis{.cause = Cause::not_judged,
                .culprit = name,
                .summary = fmt::format(
                    "archreg cannot read {}, so it has not judged the launch: {}.", name, reason),
                .remedy =
                    "Put that right, or name a local copy in its place. To go on without "
                    "knowing, give --allow not-judged."} {}

LaunchRepositories::LaunchRepositories(Repositories& repositories, const Manifest& engine,
                                       LaunchOptions options, ModelCode code, std::string revision)
    : repositories_(repositories),
      engine_(engine),
      options_(std::move(options)),
      code_(code),
      revision_(std::move(revision)) {}

// An engine that has options for a repository takes its other names for paths.
bool LaunchRepositories::is_repository(const std::string& model, bool names_repository) const {
  if (names_repository) return is_hub_name(HubName(model).id);
  return engine_.launch.hub_options.empty() && names_hub_repository(model);
}

std::string LaunchRepositories::value_of(const Strings& options) const {
  const Strings values = values_of(options_.words(), options);
  return values.empty() ? options_.find_off_line(options) : values.back();
}

Repositories::Wanted LaunchRepositories::wanted_model(const std::string& model) const {
  Repositories::Wanted wanted{HubName(model),
                              {FileChoice::Part::model},
                              code_,
                              /*is_model=*/true,
                              options_.has_any(engine_.hub.offline_options)};
  if (engine_.launch.hub_options.empty()) return wanted;
  wanted.choice = {FileChoice::Part::gguf, engine_.launch.usual_quants,
                   !engine_.launch.projector_option.empty() &&
                       !options_.has_any(engine_.hub.no_projector_options),
                   value_of(engine_.hub.head_options)};
  return wanted;
}

bool LaunchRepositories::needs_hub(const std::string& model) const {
  return repositories_.needs_hub(wanted_model(model));
}

Repositories::Found LaunchRepositories::find(const Repositories::Wanted& wanted) const {
  const HubName& name = wanted.name;
  if (options_.has_any(engine_.hub.other_hub_options))
    throw OutOfReach(name.id, "the launch takes it from another hub than Hugging Face's");
  if (!name.quant.empty() && wanted.choice.part != FileChoice::Part::gguf) {
    throw OutOfReach(
        name.id, fmt::format("':{}' asks for a GGUF, and archreg does not judge how {} loads those",
                             name.quant, engine_.kind));
  }
  try {
    return repositories_.find(wanted);
  } catch (const Error& error) {
    throw OutOfReach(name.id, error.what());
  }
}

void LaunchRepositories::take_code(const HubName& model, Candidate& candidate) const {
  HubName source = model;
  source.revision = value_of(engine_.hub.code_revision_options);
  if (code_ != ModelCode::trusted || !candidate.skeleton || !candidate.model.has_remote_code ||
      source.revision.empty() || source == model) {
    return;
  }
  const auto is_code = [](const SkeletonFile& file) {
    return file.kind == SkeletonFile::Kind::code;
  };
  const SharedSkeleton code = find({source, {FileChoice::Part::code}, code_}).candidate.skeleton;
  Skeleton skeleton = *candidate.skeleton;
  std::erase_if(skeleton.files, is_code);
  std::ranges::copy_if(code->files, std::back_inserter(skeleton.files), is_code);
  std::erase_if(candidate.model.absent_code, [&](const std::string& path) {
    return std::ranges::count(code->files, path, &SkeletonFile::path) > 0;
  });
  candidate.skeleton = std::make_shared<const Skeleton>(std::move(skeleton));
}

Candidate LaunchRepositories::find_model(const std::string& model, Companions& companions) const {
  Repositories::Found found = find(wanted_model(model));
  take_code(HubName(model), found.candidate);
  if (found.projector) {
    companions.push_back({.syntax = {"gguf", {engine_.launch.projector_option}},
                          .skeleton = std::move(found.projector)});
  }
  return std::move(found.candidate);
}

void LaunchRepositories::find_companions(const std::string& model, const Candidate& found,
                                         Companions& companions) const {
  const HubName own = repository_of_model(model);
  const bool is_from_hub = contains(own.id, "/") && is_hub_name(own.id) && !exists(model);
  for (const CompanionSyntax& syntax : engine_.hub.companions) {
    if (options_.has_any(syntax.local_options)) continue;
    std::string revision = value_of(syntax.revision_options);
    Strings names = values_of(options_.words(), syntax.options);
    const bool is_in_arguments = !names.empty();
    if (!is_in_arguments) names = {options_.find_off_line(syntax.options)};
    // The model's own tokenizer, at another revision.
    if (names[0].empty() && syntax.kind == "tokenizer" && is_from_hub && !revision.empty())
      names = {own.id};
    if (revision.empty() && syntax.follows_revision)
      revision = is_from_hub ? own.revision : revision_;
    for (const std::string& name : names) {
      if (!names_hub_repository(name)) continue;
      Repositories::Wanted wanted{HubName(name),
                                  {part_of_kind(syntax.kind)},
                                  code_,
                                  /*is_model=*/false,
                                  options_.has_any(engine_.hub.offline_options)};
      if (!revision.empty()) wanted.name.revision = revision;
      if (syntax.kind == "gguf")
        wanted.choice = {FileChoice::Part::gguf, engine_.launch.usual_quants, false, "*"};
      const bool is_the_model = is_from_hub && wanted.name == own;
      companions.push_back({syntax, name, is_in_arguments,
                            is_the_model ? found.skeleton : find(wanted).candidate.skeleton});
    }
  }
}

}  // namespace archreg
