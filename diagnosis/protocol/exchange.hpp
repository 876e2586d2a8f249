#pragma once

#include <memory>

#include "diagnosis/protocol/transcript.hpp"

namespace archreg {

// One worker process, or one fork of it: what was seen of it from outside, and what it said.
struct WorkerRun {
  explicit WorkerRun(Observation seen)
      : observation(std::move(seen)), transcript(parse_transcript(observation)) {}

  Observation observation;
  Transcript transcript;
};

// One request and its reply, with the run that they were part of.
struct Exchange {
  Exchange(std::shared_ptr<const WorkerRun> whole, Request asked)
      : run(std::move(whole)),
        request(std::move(asked)),
        reply(run->transcript.reply_to(request)) {}

  std::shared_ptr<const WorkerRun> run;
  Request request;
  Reply reply;

  // These are the run's own, unless it answered this request and then died over a later one.
  Ending ending() const;
  Phases phases() const;

  enum class Health { sound, bad_exit, broken };
  Health health() const;
  bool fails_like(const Exchange& other) const;
};

}  // namespace archreg
