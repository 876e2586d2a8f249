#pragma once

#include <set>

#include "diagnosis/error_table.hpp"
#include "diagnosis/evidence.hpp"
#include "inspector/inspection.hpp"
#include "inspector/runner/runner.hpp"

namespace archreg {

// Follows the runs of one plugin's workers. It keeps what they depended on, and turns a failed
// exchange into a diagnosis, by experiment where that can help.
class Investigator {
 public:
  Investigator(const Plugin& plugin, const WorkerPlan& plan, const InspectionContext& context);

  void note_inputs(const WorkerRun& run);
  void note_inputs(const Rehearse& request);
  Dependencies dependencies() const;

  // Diagnoses from the evidence at hand, and runs nothing.
  Diagnosis first_impression(const Exchange& failure);

  // Diagnoses what a worker that went on working has said of some part of it.
  Diagnosis explain_reply(Reply reply, Phase phase);

  struct Finding {
    Diagnosis diagnosis;
    std::shared_ptr<const WorkerRun> run_if_fixed;  // The experiment that worked, if one did.
  };
  // Each experiment makes `requests`, and is judged by its reply to the request that failed.
  Finding investigate(const Exchange& failure, const Requests& requests);

 private:
  Evidence evidence_of(const Exchange& exchange);
  void consult_error_table(Evidence& evidence);
  bool is_worth_experiments(const Exchange& failure, const Evidence& evidence) const;
  void experiment_on(const Exchange& failure, const Requests& requests, Evidence& evidence);
  void watch_digests(const Exchange& failure, const Requests& requests, Evidence& evidence) const;

  const Plugin& plugin_;
  const WorkerPlan& plan_;
  const InspectionContext& context_;
  std::optional<ErrorTable> errors_;
  OneShotRunner runner_;
  LinkGraph graph_;
  double seconds_left_;  // For experiments.
  std::set<std::string> paths_;
  std::set<std::string> loaded_;
  std::set<std::string> variables_;
};

}  // namespace archreg
