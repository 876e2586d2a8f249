#include "cli/model_reader.hpp"

#include <fmt/format.h>

#include "cli/model_operand.hpp"
#include "model/hub/fetcher.hpp"
#include "model/skeleton_archive.hpp"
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

std::vector<ModelReader::Item> ModelReader::read(const std::string& name,
                                                 const CheckOptions& options, bool rehearses) {
  if (auto obstacle = options.obstacle ? options.obstacle : out_of_reach(name)) {
    const Secrets secrets(call_.environment);
    obstacle->rewrite([&](const std::string& text) { return secrets.masked(text); });
    std::vector<Item> items(1);
    items[0].checked.name = secrets.masked(name);
    items[0].candidate = Candidate{{.path = items[0].checked.name, .problem = obstacle}};
    return items;
  }
  try {
    std::vector<Item> items =
        is_hub_address(name) ? fetch(name, options.terms.code) : std::vector<Item>(1);
    if (!items[0].candidate) {
      // GCC 12 destroys an inner {...} with no type twice if a later member throws.
      items[0] = {CheckedModel{name}, read_candidate(name, call_.environment, options.terms.code,
                                                     rehearses || !options.skeleton_file.empty())};
    }
    if (items.size() > 1 && !options.skeleton_file.empty())
      throw UsageError("--save-skeleton takes one model; add :QUANT to " + name);
    for (Item& item : items) {
      Candidate& candidate = item.candidate.value();
      if (options.needs_exact_model) refuse_indirect_model(name, candidate.model);
      if (!options.skeleton_file.empty()) save_skeleton(candidate, options.skeleton_file);
      if (!rehearses) candidate.skeleton.reset();
    }
    return items;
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
  const auto show = [&](const std::string& step) {
    show_(fmt::format("reading {}: {}", reference.root(), step));
  };
  show("its list of files");
  has_fetched_ = true;
  std::vector<HubModel> models =
      HubFetcher(call_.settings, Installation::of_this_program(), call_.environment)
          .fetch(reference, code, show);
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
