#include "model/candidate.hpp"

#include "model/skeleton_archive.hpp"
#include "support/files.hpp"

namespace archreg {

Candidate candidate_of(Model model, ModelCode code) {
  Candidate candidate{std::move(model)};
  if (candidate.model.can_be_rehearsed())
    candidate.skeleton = std::make_shared<const Skeleton>(skeleton_of(candidate.model, code));
  return candidate;
}

UnpackedSkeleton::UnpackedSkeleton(const Skeleton& skeleton, const Environment& environment)
    : scratch_(environment), root_(skeleton.root) {
  write_skeleton(skeleton, folder(), /*marks_code=*/true);
}

Candidate UnpackedSkeleton::read(const std::string& entry, ModelCode code) const {
  const auto as_named = [&](const std::string& text) { return replace_all(text, folder(), root_); };
  Candidate candidate;
  try {
    candidate.model = read_model(entry.empty() ? folder() : folder() + "/" + entry, {});
    if (candidate.model.can_be_rehearsed())
      candidate.skeleton = with_own_root(skeleton_of(candidate.model, code));
  } catch (const UsageError& error) {
    throw UsageError(as_named(error.what()));
  }
  Model& model = candidate.model;
  model.path = as_named(model.path);
  if (model.problem) model.problem->rewrite(as_named);
  for (Flaw& flaw : model.flaws) flaw.diagnosis.rewrite(as_named);
  return candidate;
}

SharedSkeleton UnpackedSkeleton::part(const std::string& entry, ModelCode code) const {
  return with_own_root(skeleton_at(entry.empty() ? folder() : folder() + "/" + entry, code));
}

SharedSkeleton UnpackedSkeleton::with_own_root(Skeleton skeleton) const {
  skeleton.root = replace_all(std::move(skeleton.root), folder(), root_);
  return std::make_shared<const Skeleton>(std::move(skeleton));
}

Candidate candidate_of_archive(std::string_view bytes, const std::string& label,
                               const Environment& environment, std::uint64_t limit) {
  const Skeleton saved = skeleton_from_archive(bytes, label, limit);
  Candidate candidate = UnpackedSkeleton(saved, environment).read(saved.entry, ModelCode::left_out);
  candidate.model.path = label;
  for (const SkeletonFile& file : saved.files) {
    if (file.kind == SkeletonFile::Kind::broken_link && file.size > 0)
      candidate.model.withheld_files.push_back(file.path);
  }
  return candidate;
}

Candidate read_local_candidate(const std::string& name, const Environment& environment,
                               ModelCode code) {
  if (!is_skeleton_archive(name)) return candidate_of(read_model(name, environment), code);
  if (code == ModelCode::trusted)
    throw UsageError("a saved skeleton holds no code; leave out --trust-remote-code");
  const std::string path = absolute_path(name);
  const auto bytes = read_file(path, largest_skeleton);
  if (!bytes) throw UsageError("cannot read " + path + ": " + error_text(errno));
  return candidate_of_archive(*bytes, path, environment);
}

}  // namespace archreg
