#pragma once

#include <atomic>
#include <functional>

#include "config/settings.hpp"
#include "model/candidate.hpp"
#include "model/file_choice.hpp"
#include "model/hub/reference.hpp"
#include "support/installation.hpp"

namespace archreg {

// archreg-fetch writes the commit, a line's end and a packed skeleton to its standard output. On
// its standard error go lines of progress and notices, and last any error. It ends when its
// standard input does.
inline constexpr std::string_view fetch_progress_mark = "progress\t";
inline constexpr std::string_view fetch_notice_mark = "notice\t";
inline constexpr int fetch_exit_usage = 2;
inline constexpr int fetch_exit_outage = 3;  // The hub was waited for in vain.

struct HubModel {
  HubReference reference;  // For one of a repository's several GGUFs, this has its QUANT.
  Candidate candidate;
};

// Reads models from the hub, through archreg-fetch. Thread-safe.
class HubFetcher {
 public:
  using ProgressHandler = std::function<void(const std::string&)>;

  HubFetcher(const Settings& settings, Installation installation, const Environment& environment)
      : settings_(settings), installation_(std::move(installation)), environment_(environment) {}

  // Gives one model, or each of a repository's GGUFs if the reference chooses none. Throws
  // UsageError for what the user can put right, and Error if the hub or the way to it fails.
  std::vector<HubModel> fetch(const HubReference& reference, ModelCode code,
                              const ProgressHandler& on_progress);

  // The files that `choice` takes, as they came. It throws as `fetch` does.
  struct Files {
    std::string commit;
    Skeleton skeleton;

    Strings paths() const;
  };
  Files fetch_files(const HubReference& reference, const FileChoice& choice, ModelCode code,
                    const ProgressHandler& on_progress);

  bool has_fetched() const { return has_fetched_; }

 private:
  std::string run_program(const HubReference& reference, const FileChoice& choice, ModelCode code,
                          const ProgressHandler& on_progress);

  const Settings& settings_;
  Installation installation_;
  const Environment& environment_;
  std::atomic<bool> has_fetched_ = false;
  std::atomic<bool> is_hub_down_ = false;  // A long list must not wait again for each model.
};

}  // namespace archreg
