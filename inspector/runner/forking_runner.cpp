#include <fmt/format.h>

#include "inspector/runner/runner.hpp"
#include "inspector/runner/warm_worker.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

// The worker relays what its fork said, and the supervisor saw how it ended.
std::shared_ptr<const WorkerRun> run_of(const Fork& fork, const WorkerRun& parent) {
  Observation observation = fork.observation;
  for (const Ending& seen : parent.observation.descendants) {
    if (seen.pid == observation.worker.pid) observation.worker = seen;
  }
  observation.why_untraced = parent.observation.why_untraced;
  observation.why_unconfined = parent.observation.why_unconfined;
  observation.longest_wait = observation.worker.limit == Limit::none ? fork.seconds : 0;
  auto run = std::make_shared<WorkerRun>(std::move(observation));
  run->transcript.footprint.shadows = parent.transcript.footprint.shadows;
  run->transcript.version = parent.transcript.version;
  return run;
}

bool share_one_setup(const Requests& requests) {
  const auto first = std::ranges::find_if(requests, is_rehearsal);
  return std::ranges::all_of(requests, [&](const Request& each) {
    return !is_rehearsal(each) || std::get<Rehearse>(each).has_setup_of(std::get<Rehearse>(*first));
  });
}

}  // namespace

std::optional<Replies> ForkingRunner::ask(const Requests& requests) const {
  auto parent = context_.warm != nullptr ? context_.warm->answer(requests, context_) : nullptr;
  // Only a warm worker has been asked whether it can serve several setups.
  const bool wants_answers =
      (context_.warm == nullptr || !requests.empty()) && share_one_setup(requests);
  if (!parent && wants_answers) parent = run_worker(requests, WorkerMode::fork);
  // One of the shared modules, which only some architectures need, may be what broke it.
  if (parent && wants_answers && !parent->transcript.listed.names.empty() &&
      parent->transcript.phases.last == Phase::load) {
    parent = run_worker(requests, WorkerMode::cold_fork);
  }
  if (!parent) return std::nullopt;
  if (const auto& trouble = parent->transcript.trouble) {
    throw Error(fmt::format("cannot fork workers in {}: {}", plugin_.path, *trouble));
  }
  Replies replies{Exchange(parent, List{})};
  if (!std::holds_alternative<Listed>(replies.listing.reply)) return replies;
  // What a fork did not reach is not in its transcript: the worker has given it to another.
  for (const Fork& fork : parent->transcript.forks) {
    const auto run = run_of(fork, *parent);
    const Transcript& transcript = run->transcript;
    const auto add = [&](const Request& begun) {
      const auto asked = std::ranges::find(requests, begun);  // A worker echoes only a part.
      replies.others.emplace_back(run, asked != requests.end() ? *asked : begun);
    };
    for (const auto& [request, reply] : transcript.replies) {
      if (request != transcript.last_begun) add(request);
    }
    add(transcript.last_begun);
  }
  return replies;
}

bool ForkingRunner::could_come_from_forking(const Exchange& failure, const WorkerRun& parent) {
  if (failure.run.get() == &parent) return false;
  // An engine refuses a model in a fork for the same reasons as anywhere.
  return parent.transcript.is_half_imported ||
         (parent.transcript.forks_are_unsafe && !is_rehearsal(failure.request)) ||
         failure_in<PythonException>(failure.reply) == nullptr ||
         contains_any(lower_case(message_in(failure.reply)), {"fork", "partially initialized"});
}

}  // namespace archreg
