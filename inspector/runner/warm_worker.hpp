#pragma once

#include "diagnosis/protocol/exchange.hpp"
#include "inspector/context.hpp"
#include "inspector/plugin.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {

// A confined worker that loads its engine before it is known what will be asked, and then answers
// any number of rounds of requests in forks. For one thread at a time.
class WarmWorker {
 public:
  // Returns while the engine loads. An engine has its GPU, its variables, and whether to trust
  // models before it is imported; `setup` says those. Throws ScratchError and Error.
  WarmWorker(const Plugin& plugin, Rehearse setup, const InspectionContext& context);

  bool is_set_up_for(const Rehearse& request) const;
  // Whether a fork gives the answer that a worker would which was set up for this request. One that
  // has not yet loaded cannot tell, and says no.
  bool can_serve(const Rehearse& request);
  bool has_loaded() const { return loading_ && loading_->is_waiting; }
  bool has_ended() const { return loading_ && (has_ended_ || supervisor_.has_news()); }

  // Gives the run as a worker would have had it that was started for just these requests. That is
  // null if this one was lost after it had loaded, which says nothing about the engine.
  std::shared_ptr<const WorkerRun> answer(const Requests& requests,
                                          const InspectionContext& context);

 private:
  std::string input_for(const Requests& requests) const;
  VariableChanges changes_for(const Rehearse& request) const;
  void remove_leftovers() const;

  ScratchFolder scratch_;
  Rehearse setup_;
  Environment users_environment_;
  std::map<std::string, bool> servable_;  // By the text of each enquiry so far.
  SupervisorLink supervisor_;
  std::optional<Observation> loading_;
  Strings own_files_;  // The engine wrote these to the scratch folder as it loaded.
  bool has_ended_ = false;
};

}  // namespace archreg
