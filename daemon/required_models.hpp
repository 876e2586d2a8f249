#pragma once

#include <condition_variable>
#include <thread>

#include "daemon/requirement_state.hpp"
#include "registry/registry.hpp"

namespace archreg {

// Rehearses the models that the settings require, and again whenever their files or the engine's
// change. Thread-safe, and no call waits for a rehearsal.
class RequiredModels {
 public:
  // A model's last state stands while it is rehearsed again, and `earlier` has those from before.
  RequiredModels(std::shared_ptr<Registry> registry, const RequirementStates& earlier);

  RequirementStates states() const;
  void note_new_catalog() { has_new_catalog_ = true; }

 private:
  using Clock = std::chrono::steady_clock;
  using Stamps = std::map<std::string, std::map<std::string, Stamp>>;  // By model, and by file.
  struct Watch {
    RequiredModel model;
    std::vector<Plugin> plugins;   // Those that were asked last.
    std::optional<Stamps> judged;  // Its files, as they were before the last rehearsal.
    Stamps seen;
    int looks_while_changing = 0;
    std::vector<Entry> grounds;
    std::optional<Clock::time_point> retry;  // This is set after archreg's own trouble.
  };

  void watch(const std::stop_token& stop);
  bool have_files_changed(Watch& watch) const;
  bool have_grounds_changed(Watch& watch) const;
  RequirementState judge(Watch& watch, const std::stop_token& stop) const;

  std::shared_ptr<Registry> registry_;
  mutable std::mutex mutex_;
  RequirementStates states_;
  std::atomic<bool> has_new_catalog_ = false;
  std::jthread thread_;
};

}  // namespace archreg
