#pragma once

#include <memory>

#include "model/skeleton.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {

// Many launches may name one model.
using SharedSkeleton = std::shared_ptr<const Skeleton>;

// A model, with the skeleton to rehearse on. One without a skeleton is judged by its name alone.
struct Candidate {
  Model model;
  SharedSkeleton skeleton;
};

// Adds the skeleton, unless the model's files are such that no engine could judge them.
Candidate candidate_of(Model model, ModelCode code);

// A skeleton from an archive or a hub, written out and read as a model's own files would be, so
// that the rules for making a skeleton also hold for one that came from a stranger.
class UnpackedSkeleton {
 public:
  UnpackedSkeleton(const Skeleton& skeleton,
                   const Environment& environment);  // Throws ScratchError.

  const std::string& folder() const { return scratch_.path(); }

  // `entry` is a file in it, or empty for all of it. Messages name the files by the skeleton's
  // root.
  Candidate read(const std::string& entry, ModelCode code) const;
  // The same for files that need not be a model.
  SharedSkeleton part(const std::string& entry, ModelCode code) const;

 private:
  SharedSkeleton with_own_root(Skeleton skeleton) const;

  ScratchFolder scratch_;
  std::string root_;
};

// `name` is as for read_model, or a saved skeleton. Throws UsageError.
Candidate read_local_candidate(const std::string& name, const Environment& environment,
                               ModelCode code);

// `label` names the archive in messages. Throws UsageError.
Candidate candidate_of_archive(std::string_view bytes, const std::string& label,
                               const Environment& environment,
                               std::uint64_t limit = 2 * largest_skeleton);

}  // namespace archreg
