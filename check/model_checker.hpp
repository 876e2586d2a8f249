#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "check/value_check.hpp"
#include "model/candidate.hpp"
#include "registry/registry.hpp"
#include "support/json.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {

// Leaves out an engine that is only a last resort, unless the settings name it or no other engine
// reads its formats.
std::vector<Plugin> plugins_for_check(std::vector<Plugin> plugins, const Settings& settings);

// Answers `check` in this process: it asks about each model's names, and rehearses its load.
class ModelChecker {
 public:
  // `question` holds the required capabilities.
  ModelChecker(Registry& registry, std::vector<Plugin> plugins, Question question,
               RehearsalTerms terms, Allowances allowances, Registry::RehearsalMeans means);

  struct Checked {
    Verdict verdict;
    Json json;
  };
  // One answer for each candidate. An engine that is slow to start is started once for them all.
  std::vector<Checked> check(std::vector<Candidate> candidates);

  // From now on, `check` also reads the values of each model's tensors.
  void read_values(ValueCheck::ShowProgress show) { show_reading_ = std::move(show); }

  // The answers about their architectures alone.
  std::vector<Json> check_names(const std::vector<Candidate>& candidates);

  // This says why answers could not be cached; it is empty if they were.
  const std::string& cache_warning() const { return cache_warning_; }

  // The last verdicts stand for as long as these are fresh.
  std::vector<Entry>& grounds() { return grounds_; }

 private:
  struct Case {
    Model model;
    std::optional<RehearsalPlan> plan;
    std::optional<Rehearse> request;
    std::map<std::string, PluginState> states;  // The rehearsing runs also described its names.
    Rehearsals rehearsals;
    bool is_last = false;
  };

  void rehearse(const Plugin& plugin, const std::vector<Case*>& cases);
  const Rehearse& request_for(Case& each);
  Catalog catalog_for(Case& each, const Requests& requests);
  Answer names_of(Case& each, std::optional<Catalog>& catalog);
  const Rehearsal& control_of(const Plugin& engine, const Strings& unset_variables);
  void hold_against_control(const Plugin& engine, Rehearsal& rehearsal);
  ValueReports value_reports(const Case& each, ValueCheck& values);
  Checked judge(Case& each, std::optional<ValueCheck>& values);

  Registry& registry_;
  std::vector<Plugin> plugins_;
  Question question_;
  RehearsalTerms terms_;
  Allowances allowances_;
  Registry::RehearsalMeans means_;
  ValueCheck::ShowProgress show_reading_;  // This is empty unless values are read.
  std::vector<Entry> grounds_;
  std::map<std::pair<std::string, Strings>, Rehearsal> controls_;  // By engine and unset variables.
  std::optional<ScratchFolder> scratch_;
  std::size_t skeletons_written_ = 0;
  std::string cache_warning_;
};

}  // namespace archreg
