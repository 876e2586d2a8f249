#include "model/hub/repositories.hpp"

#include "model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

Repositories::Found read_download(const Download& download, const Repositories::Wanted& wanted) {
  const TraceSpan span("model", "read", download.path);
  const auto part_at = [&](const std::string& path) {
    return std::make_shared<const Skeleton>(skeleton_at(path, wanted.code));
  };
  Repositories::Found found;
  if (wanted.is_model) {
    found.candidate = candidate_of(read_model(download.path, {}), wanted.code);
  } else {
    found.candidate.skeleton = part_at(download.path);
  }
  if (!download.projector.empty()) found.projector = part_at(download.projector);
  return found;
}

}  // namespace

std::optional<Download> Repositories::usable_download(const Wanted& wanted) const {
  auto download = find_download(wanted.name, wanted.choice, environment_);
  const bool is_all_there_is = wanted.is_offline || is_hub_offline(environment_);
  return download && (download->is_whole || is_all_there_is) ? download : std::nullopt;
}

Repositories::Found Repositories::find(const Wanted& wanted) {
  const HubName& name = wanted.name;
  Strings key{name.id,
              name.revision,
              name.quant,
              wanted.code == ModelCode::trusted ? "trusted" : "",
              wanted.is_model ? "model" : "",
              wanted.is_offline ? "offline" : ""};
  std::ranges::copy(wanted.choice.words(), std::back_inserter(key));
  return found_.get(key, [&] {
    const auto download = usable_download(wanted);
    return download ? read_download(*download, wanted) : fetch(wanted);
  });
}

Repositories::Found Repositories::fetch(const Wanted& wanted) {
  const HubName& name = wanted.name;
  if (wanted.is_offline) throw UsageError("it is not in the cache, and the launch is offline");
  if (!is_valid_name(name.revision) || !is_plain_path(name.revision))
    throw UsageError("'" + name.revision + "' is no revision");
  const HubFetcher::Files files = fetcher_.fetch_files({name.id, name.revision, "", name.quant},
                                                       wanted.choice, wanted.code, on_progress_);
  const ChosenGgufs ggufs = wanted.choice.part == FileChoice::Part::gguf
                                ? choose_ggufs(files.paths(), name.quant, wanted.choice, name.id)
                                : ChosenGgufs{};
  const UnpackedSkeleton unpacked(files.skeleton, environment_);
  Found found;
  if (wanted.is_model) {
    found.candidate = unpacked.read(ggufs.model, wanted.code);
    found.candidate.model.commit = files.commit;
    found.candidate.model.notes.emplace_back(
        "It is not in this host's hub cache, or not all of it, so the engine must download it.");
  } else {
    found.candidate.skeleton = unpacked.part(ggufs.model, wanted.code);
  }
  if (!ggufs.projector.empty()) found.projector = unpacked.part(ggufs.projector, wanted.code);
  return found;
}

void Repositories::keep_only(const Strings& ids) {
  found_.keep_only([&](const Strings& key) { return has(ids, key.at(0)); });
}

}  // namespace archreg
