#pragma once

#include "model/hub/fetcher.hpp"
#include "model/hub_cache.hpp"
#include "support/once_per_key.hpp"

namespace archreg {

// Finds a repository where an engine would: in the local cache, and else on the hub. Each is read
// once. `environment` is the caller's, and alone decides where a token goes. Thread-safe.
class Repositories {
 public:
  Repositories(HubFetcher& fetcher, const Environment& environment,
               HubFetcher::ProgressHandler on_progress)
      : fetcher_(fetcher), environment_(environment), on_progress_(std::move(on_progress)) {}

  struct Wanted {
    HubName name;
    FileChoice choice;
    ModelCode code = ModelCode::left_out;
    bool is_model = false;    // Otherwise only its skeleton is made.
    bool is_offline = false;  // The launch itself forbids downloads.
  };
  struct Found {
    Candidate candidate;
    SharedSkeleton projector;
  };

  // Throws Error if it cannot be had.
  Found find(const Wanted& wanted);

  // Whether `find` would ask the hub.
  bool needs_hub(const Wanted& wanted) const { return !usable_download(wanted); }

  // Frees all but the repositories of these names.
  void keep_only(const Strings& ids);

 private:
  std::optional<Download> usable_download(const Wanted& wanted) const;
  Found fetch(const Wanted& wanted);

  HubFetcher& fetcher_;
  const Environment& environment_;
  HubFetcher::ProgressHandler on_progress_;
  OncePerKey<Strings, Found> found_;
};

}  // namespace archreg
