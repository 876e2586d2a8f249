#pragma once

#include <optional>
#include <vector>

#include "diagnosis/protocol/exchange.hpp"
#include "inspector/context.hpp"
#include "inspector/plugin.hpp"

namespace archreg {

struct Replies {
  Exchange listing;  // The reply to List. If that failed, there are no others.
  std::vector<Exchange> others;
};

// A worker that is to rehearse is confined, and has the variables of its first rehearsal.
Job job_for(const Plugin& plugin, const Requests& requests, WorkerMode mode,
            const InspectionContext& context, Environment environment);

// A runner takes requests and gives replies. How many processes that takes is its own business.
class Runner {
 public:
  Runner(const Plugin& plugin, const InspectionContext& context)
      : plugin_(plugin), context_(context) {}
  virtual ~Runner() = default;

  // Gives nothing if the supervisor was lost twice. Throws Error for archreg's own trouble.
  virtual std::optional<Replies> ask(const Requests& requests) const = 0;

 protected:
  // These two give null if the supervisor was lost.
  std::shared_ptr<const WorkerRun> run_worker(const Requests& requests, WorkerMode mode) const;
  std::shared_ptr<const WorkerRun> run_worker(const Requests& requests, WorkerMode mode,
                                              const Environment& environment, double timeout) const;

  const Plugin& plugin_;
  const InspectionContext& context_;
};

// Answers in one fresh process. It also passes on the replies that the worker gave unasked.
class OneShotRunner : public Runner {
 public:
  using Runner::Runner;
  std::optional<Replies> ask(const Requests& requests) const override;

  // Runs for an experiment, for at most so many seconds. It gives null if the run told nothing.
  std::shared_ptr<const WorkerRun> rerun(const Requests& requests, const Environment& environment,
                                         double seconds) const;
};

// Loads the engine once, and answers in forks of it, so that one crash spoils no other answer. With
// no requests, it describes every architecture that is listed. It uses the context's warm worker,
// if there is one, and then lists the architectures without describing them.
class ForkingRunner : public Runner {
 public:
  using Runner::Runner;
  std::optional<Replies> ask(const Requests& requests) const override;

  // Whether a failure in a fork has to be seen in a fresh process before it is believed.
  static bool could_come_from_forking(const Exchange& failure, const WorkerRun& parent);
};

}  // namespace archreg
