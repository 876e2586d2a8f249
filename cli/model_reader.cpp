#include "cli/model_reader.hpp"

#include <fmt/format.h>

#include "cli/model_operand.hpp"
#include "model/skeleton_archive.hpp"
#include "registry/discovery.hpp"
#include "support/files.hpp"
#include "support/output_file.hpp"

namespace archreg {
namespace {

// archreg finds a model from a file in its folder, or a GGUF from its folder. Engines do not.
void refuse_indirect_model(const std::string& name, const Model& model) {
  const bool is_gguf = model.format == "gguf";
  const bool is_direct = exists(name)
                             ? model.path == absolute_path(name) &&
                                   (is_gguf || is_folder(name) || is_skeleton_archive(name))
                             : !is_gguf || contains(name, "://");
  if (is_direct || model.problem) return;
  throw UsageError(
      fmt::format("an engine does not take {} as its model; the launch must name {}", name,
                  is_gguf || is_folder(model.path) ? model.path : parent_folder(model.path)));
}

void save_skeleton(const Candidate& candidate, const std::string& file) {
  if (!candidate.skeleton)
    return print_notice("warning: no skeleton was saved, since the model cannot be read");
  OutputFile(file, outputs::skeleton).write(archive_of(*candidate.skeleton));
}

}  // namespace

ModelReader::ModelReader(const Invocation& call, ShowProgress show)
    : call_(call),
      show_(std::move(show)),
      fetcher_(call.settings, Installation::of_this_program(), call.environment),
      repositories_(fetcher_, call.environment, show_) {}

const Manifests& ModelReader::adapters() {
  std::call_once(has_adapters_, [&] {
    adapters_ = find_adapters(call_.settings, Installation::of_this_program());
  });
  return adapters_;
}

LaunchRepositories ModelReader::repositories_of(const Manifest& engine,
                                                const CheckOptions& options) {
  Environment variables = call_.environment;
  for (const auto& [name, value] : call_.settings.env) variables.set(name, value);
  for (const auto& [name, value] : options.terms.variables)
    value ? variables.set(name, *value) : variables.unset(name);
  const Strings revisions = values_of(options.launch_lead ? options.launch_lead->words : Strings{},
                                      engine.launch.revision_options);
  LaunchOptions given(options.terms.arguments, engine.launch, std::move(variables));
  std::string revision =
      revisions.empty() ? given.find(engine.launch.revision_options) : revisions[0];
  return {repositories_, engine, std::move(given), options.terms.code, std::move(revision)};
}

// Nothing unless the name is in a launch, whose engine takes it for a repository.
std::optional<LaunchRepositories> ModelReader::launch_that_names(const std::string& name,
                                                                 const CheckOptions& options) {
  if (options.engine_kind.empty()) return std::nullopt;
  for (const auto& engine : adapters()) {
    if (engine->kind != options.engine_kind) continue;
    LaunchRepositories launch = repositories_of(*engine, options);
    if (launch.is_repository(name, !options.needs_exact_model)) return launch;
  }
  return std::nullopt;
}

bool ModelReader::needs_hub(const std::string& name, const CheckOptions& options) {
  if (options.obstacle) return false;
  try {
    const auto launch = launch_that_names(name, options);
    return launch ? launch->needs_hub(name) : is_hub_address(name);
  } catch (const Error&) {
    return false;  // Reading meets that too, and reports it.
  }
}

void ModelReader::keep_only(const Strings& names) {
  read_.keep_only([&](const auto& key) { return has(names, std::get<0>(key)); });
  Strings ids;
  for (const std::string& name : names) ids.push_back(HubName(name).id);
  repositories_.keep_only(ids);
}

ModelReader::Item ModelReader::unjudged(const std::string& name, Diagnosis obstacle) const {
  const Secrets secrets(call_.environment);
  obstacle.rewrite([&](const std::string& text) { return secrets.masked(text); });
  Item item;
  item.checked.name = secrets.masked(name);
  item.candidate = Candidate{{.path = item.checked.name, .problem = std::move(obstacle)}};
  return item;
}

std::vector<ModelReader::Item> ModelReader::read_models(const std::string& name,
                                                        const CheckOptions& options,
                                                        bool wants_skeleton) {
  const ModelCode code = options.terms.code;
  if (const auto launch = launch_that_names(name, options)) {
    std::vector<Item> items(1);
    items[0].checked.name = name;
    items[0].candidate = launch->find_model(name, items[0].companions);
    return items;
  }
  std::vector<Item> items = read_.get({name, code, wants_skeleton}, [&] {
    if (is_hub_address(name)) return fetch(name, code);
    std::vector<Item> one(1);
    one[0].checked.name = name;
    one[0].candidate = read_candidate(name, call_.environment, code, wants_skeleton);
    return one;
  });
  for (const Item& item : items) {
    if (options.needs_exact_model) refuse_indirect_model(name, item.candidate.value().model);
  }
  return items;
}

// Outside a launch, a check of a local model never goes online.
void ModelReader::add_companions(const std::string& name, const CheckOptions& options, Item& item) {
  const Candidate& candidate = item.candidate.value();
  const bool is_launch = !options.engine_kind.empty();
  if (!candidate.skeleton || (!is_launch && !is_hub_address(name))) return;
  for (const auto& engine : adapters()) {
    if (is_launch ? engine->kind == options.engine_kind
                  : has(engine->formats, candidate.model.format))
      repositories_of(*engine, options).find_companions(name, candidate, item.companions);
  }
  if (!item.companions.empty() && !call_.settings.server.empty()) {
    throw OutOfReach(item.companions[0].skeleton->root,
                     "a daemon is sent only the model; leave out --server");
  }
}

std::vector<ModelReader::Item> ModelReader::read(const std::string& name,
                                                 const CheckOptions& options, bool rehearses) {
  if (auto obstacle = options.obstacle ? options.obstacle : out_of_reach(name))
    return {unjudged(name, std::move(*obstacle))};
  try {
    std::vector<Item> items =
        read_models(name, options, rehearses || !options.skeleton_file.empty());
    if (items.size() > 1 && !options.skeleton_file.empty())
      throw UsageError("--save-skeleton takes one model; add :QUANT to " + name);
    for (Item& item : items) {
      Candidate& candidate = item.candidate.value();
      if (!options.skeleton_file.empty()) save_skeleton(candidate, options.skeleton_file);
      if (!rehearses) candidate.skeleton.reset();
      add_companions(name, options, item);
    }
    return items;
  } catch (const OutOfReach& obstacle) {
    return {unjudged(name, obstacle.diagnosis)};
  } catch (const Error& error) {
    const Secrets secrets(call_.environment);
    const bool is_usage = dynamic_cast<const UsageError*>(&error) != nullptr;
    return {{{secrets.masked(name),
              {{"schema", json_schema}, {"error", secrets.masked(error.what())}},
              is_usage ? exit_usage : exit_trouble}}};
  }
}

std::vector<ModelReader::Item> ModelReader::fetch(const std::string& name, ModelCode code) {
  const HubReference reference = parse_hub_reference(name, call_.environment);
  std::vector<HubModel> models = fetcher_.fetch(reference, code, show_);
  std::ranges::stable_sort(models, {},
                           [](const HubModel& each) { return each.candidate.model.size_bytes; });
  std::vector<Item> items;
  items.reserve(models.size());
  for (HubModel& model : models) {
    // An address may hold a password.
    const bool is_as_given = models.size() == 1 && Secrets(call_.environment).masked(name) == name;
    items.push_back({{is_as_given ? name : model.reference.text()}, std::move(model.candidate)});
  }
  return items;
}

}  // namespace archreg
