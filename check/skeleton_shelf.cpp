#include "check/skeleton_shelf.hpp"

#include "model/skeleton_archive.hpp"
#include "support/trace.hpp"

namespace archreg {

const std::string& SkeletonShelf::digest_of(const SharedSkeleton& skeleton) {
  std::string& digest = digests_[skeleton];
  if (digest.empty()) {
    const TraceSpan span("model", "digest", skeleton->root);
    digest = hasher_.digest(pack_skeleton(*skeleton));
  }
  return digest;
}

SharedSkeleton SkeletonShelf::at(const std::string& folder_or_gguf, ModelCode code) {
  SharedSkeleton& skeleton = read_[{folder_or_gguf, code}];
  if (!skeleton) skeleton = std::make_shared<const Skeleton>(skeleton_at(folder_or_gguf, code));
  return skeleton;
}

void SkeletonShelf::forget_files() {
  read_.clear();
  std::erase_if(digests_, [](const auto& entry) { return entry.first.expired(); });
}

}  // namespace archreg
