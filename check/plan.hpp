#pragma once

#include <optional>

#include "diagnosis/protocol/request.hpp"
#include "hashing/hasher.hpp"
#include "model/skeleton.hpp"
#include "support/environment.hpp"

namespace archreg {

// What the user asked of every model in one check.
struct RehearsalTerms {
  Strings arguments;  // The engine's own.
  std::optional<Gpu> gpu;
  std::optional<std::uint64_t> memory_budget;
  ModelCode code = ModelCode::left_out;

  // The part of a request that an engine is told before it is imported.
  Rehearse setup() const {
    return {.trusts_remote_code = code == ModelCode::trusted,
            .gpu = gpu.value_or(usual_gpu()),
            .is_gpu_given = gpu.has_value()};
  }
  bool operator==(const RehearsalTerms&) const = default;
};

// All that the rehearsal of one model depends on, but for the engine. It is held in memory, and
// written out only if the cache has no answer.
class RehearsalPlan {
 public:
  // This also makes skeletons of the models and adapters that the arguments name.
  RehearsalPlan(Skeleton model, RehearsalTerms terms, const Hasher& hasher,
                const Environment& environment);

  const std::string& key() const { return key_; }

  // Writes the skeletons into a new folder, and gives the request to rehearse on them.
  Rehearse write_to(const std::string& folder, const std::string& writable_folder) const;

 private:
  struct Mention {
    std::string text;  // As the arguments write it.
    Skeleton skeleton;
  };
  // Gives a word for what `text` leads to.
  std::string look_at(const std::string& text, const Environment& environment);

  Skeleton model_;
  RehearsalTerms terms_;
  std::vector<Mention> mentions_;
  Strings named_files_;
  std::string key_;
};

}  // namespace archreg
