#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "check/search_rounds.hpp"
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
  struct OwnTerms {
    RehearsalTerms terms;
    std::optional<LaunchLead> lead;  // That of the launch that was given, if one was.
    Companions companions;
  };
  // One answer for each candidate. An engine that is slow to start is started once for them all.
  // `names` are as the user gave them, for a fix's command; without them it has their paths.
  // `own` has each one's terms, in the place of the checker's. To read values, they must be alike.
  std::vector<Checked> check(std::vector<Candidate> candidates, const Strings& names = {},
                             const std::vector<OwnTerms>& own = {});

  // From now on, `check` searches for so long for each launch that starts.
  void seek_fixes(double seconds) { fix_seconds_ = seconds; }

  // The same for a daemon's client, which has its own path to the model and its own variables. So a
  // command has MODEL, and a fix unsets or corrects no variable but those in `shared_variables`.
  void seek_fixes_for_client(double seconds, Strings shared_variables) {
    fix_seconds_ = seconds;
    clients_variables_ = std::move(shared_variables);
  }

  // The plans of each engine that reads the model and has a guide to fixes, as `fit` prints them.
  // The model must have a skeleton. Throws UsageError.
  Json fit(Candidate candidate, Companions companions, const std::string& name,
           const FitQuestion& question, double seconds);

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
    RehearsalTerms terms;
    std::vector<Plugin> plugins;
    std::string name;
    std::optional<LaunchLead> lead;
    std::optional<RehearsalPlan> plan;
    std::optional<Rehearse> request;
    std::map<std::string, PluginState> states;  // The rehearsing runs also described its names.
    Rehearsals rehearsals;
    bool is_last = false;
    bool may_lack_weights = false;  // It is then judged on the files that it has.
    bool is_stored_start = false;   // Its arguments are not the user's, so no fix can change them.
  };

  Environment environment_for(const RehearsalTerms& terms) const;
  NamedPaths paths_named_in(const RehearsalTerms& terms) const;
  void rehearse(const Plugin& plugin, const std::vector<Case*>& cases);
  const Rehearse& request_for(Case& each);
  Catalog catalog_for(Case& each, const Requests& requests);
  Answer names_of(Case& each, std::optional<Catalog>& catalog);
  Rehearsal control_of(const Plugin& engine, RehearsalTerms terms, const Strings& unset_variables);
  void hold_against_control(const Plugin& engine, const RehearsalTerms& terms,
                            Rehearsal& rehearsal);
  ValueReports value_reports(const Case& each, ValueCheck& values);
  // The judgement points into `catalog`.
  Judgement judge(Case& each, std::optional<Catalog>& catalog, std::optional<ValueCheck>& values);

  // model_searches.cpp has these.
  Trials try_out(const Case& original, const Plugin& engine,
                 const std::vector<LaunchAttempt>& attempts, std::optional<ValueCheck>& values);
  void search(const Case& original, const Plugin& engine, Trials& trials, const NextAttempts& next,
              double seconds, std::optional<ValueCheck>& values);
  void seek_fix(const Case& each, Judgement::OnEngine& result, std::optional<ValueCheck>& values);

  Registry& registry_;
  std::vector<Plugin> plugins_;
  Question question_;
  RehearsalTerms terms_;
  Allowances allowances_;
  Registry::RehearsalMeans means_;
  SkeletonShelf shelf_;
  ValueCheck::ShowProgress show_reading_;  // This is empty unless values are read.
  std::vector<Entry> grounds_;
  double fix_seconds_ = 0;
  std::optional<Strings> clients_variables_;
  std::map<std::string, Rehearsal> controls_;  // By the engine and the plan's key.
  std::optional<ScratchFolder> scratch_;
  std::size_t skeletons_written_ = 0;
  std::string cache_warning_;
};

}  // namespace archreg
