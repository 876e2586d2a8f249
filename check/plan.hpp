#pragma once

#include <optional>

#include "check/companions.hpp"
#include "check/named_paths.hpp"
#include "check/skeleton_shelf.hpp"
#include "diagnosis/protocol/request.hpp"

namespace archreg {

// What the user asked of every model in one check.
struct RehearsalTerms {
  Strings arguments;  // The engine's own.
  std::optional<Gpu> gpu;
  std::optional<unsigned> devices;
  std::optional<std::uint64_t> memory_budget;
  ModelCode code = ModelCode::left_out;
  VariableChanges variables;
  LaunchProgram program;
  std::optional<std::uint64_t>
      shared_memory;  // The size of the /dev/shm that the launch will have.
  // Files that exist only where the launch runs, as a ConfigMap's do, by the path that names each.
  std::map<std::string, std::string> given_files;
  std::optional<bool> is_given_gpu;  // What a file says, where it names no type of GPU.
  std::string version_doubt;         // Why the engine that is asked may not be the launch's own.

  bool describe_launch() const { return !arguments.empty() || gpu || devices || memory_budget; }

  // The part of a request that an engine is told before it is imported.
  Rehearse setup() const {
    return {.trusts_remote_code = code == ModelCode::trusted,
            .hardware = {gpu.value_or(usual_gpu()), gpu.has_value(), devices, memory_budget},
            .variables = variables};
  }
  bool operator==(const RehearsalTerms&) const = default;
};

// All that the rehearsal of one model depends on, but for the engine. It is held in memory, and
// written out only if the cache has no answer.
class RehearsalPlan {
 public:
  // This also makes skeletons of the models and adapters in `named`.
  RehearsalPlan(SharedSkeleton model, Companions companions, RehearsalTerms terms,
                const NamedPaths& named, SkeletonShelf& shelf);

  // The same model on other terms.
  RehearsalPlan(const RehearsalPlan& other, RehearsalTerms terms, const NamedPaths& named,
                SkeletonShelf& shelf);

  const std::string& key() const { return key_; }

  // Writes the skeletons into a new folder, and gives the request to rehearse on them.
  Rehearse write_to(const std::string& folder, const std::string& writable_folder) const;

 private:
  SharedSkeleton model_;
  Companions companions_;
  RehearsalTerms terms_;
  std::map<std::string, SharedSkeleton> mentions_;  // By the text that names each.
  Strings named_files_;
  std::string key_;
};

}  // namespace archreg
