#pragma once

#include "inspector/diagnosis/evidence.hpp"
#include "inspector/inspection.hpp"
#include "inspector/workbench.hpp"

namespace archreg {

// Runs one worker command, as often as its diagnosis needs.
class WorkerRuns {
 public:
  // A failure of the architecture `focus`, if one is named, counts as a failure of the run.
  WorkerRuns(const Workbench& bench, Strings command, std::string focus = {})
      : bench_(bench), command_(std::move(command)), focus_(std::move(focus)) {}

  // Nothing if the supervisor was lost, twice. `exec_error` is the caller's to look at.
  std::optional<Run> first() const;

  // Adds experiments to `evidence`, and takes the time that they cost from `budget`.
  void experiment_on(const Run& failure, const LinkGraph& graph, Evidence& evidence,
                     double& budget) const;

 private:
  std::optional<Run> attempt(const Environment& environment, double timeout) const;
  std::optional<Run> rerun(const Environment& environment, double seconds) const;
  void watch_digests(const Run& failure, double seconds, Evidence& evidence) const;

  const Workbench& bench_;
  Strings command_;
  std::string focus_;
};

// All but the experiments. Adds what the run loaded, or tried to, to `graph`.
Evidence gather_evidence(const Run& run, const std::string& subject, LinkGraph& graph,
                         const Workbench& bench);
void follow_loader(const Report& report, LinkGraph& graph);

// What a diagnosis rests on beyond what was loaded: hidden copies, and what experiments loaded.
void add_diagnosis_inputs(const LinkGraph& graph, const Evidence& evidence,
                          std::set<std::string>& paths);

Diagnosis lost_supervisor(const Plugin& plugin);

}  // namespace archreg
