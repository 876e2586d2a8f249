#pragma once

#include <map>

#include "hashing/hasher.hpp"
#include "model/candidate.hpp"

namespace archreg {

// Spares the many plans that name one model the reading and the digest of it.
class SkeletonShelf {
 public:
  explicit SkeletonShelf(Hasher hasher) : hasher_(std::move(hasher)) {}

  const Hasher& hasher() const { return hasher_; }
  const std::string& digest_of(const SharedSkeleton& skeleton);

  // Throws as skeleton_at does. It is not read again until `forget_files`.
  SharedSkeleton at(const std::string& folder_or_gguf, ModelCode code);
  void forget_files();

 private:
  Hasher hasher_;
  std::map<std::weak_ptr<const Skeleton>, std::string, std::owner_less<>> digests_;
  std::map<std::pair<std::string, ModelCode>, SharedSkeleton> read_;
};

}  // namespace archreg
