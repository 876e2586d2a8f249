#include "diagnosis/protocol/exchange.hpp"

namespace archreg {
namespace {

bool died_over_later_request(const Exchange& exchange) {
  const Transcript& transcript = exchange.run->transcript;
  const bool died =
      !transcript.phases.is_finished() || exchange.run->observation.worker.limit == Limit::memory;
  return died && transcript.last_begun != exchange.request && transcript.last_begun != Request();
}

}  // namespace

Ending Exchange::ending() const {
  return died_over_later_request(*this) ? Ending{.exit_code = 0} : run->observation.worker;
}

Phases Exchange::phases() const {
  const Phases& own = run->transcript.phases;
  return died_over_later_request(*this) ? Phases{Phase::exit, own.last_working} : own;
}

Exchange::Health Exchange::health() const {
  const Ending end = ending();
  // Memory is checked at intervals, so a worker over the limit may still have finished.
  if (std::holds_alternative<Failed>(reply) || std::holds_alternative<NotReached>(reply) ||
      end.limit == Limit::memory) {
    return Health::broken;
  }
  return end.is_clean() ? Health::sound : Health::bad_exit;
}

bool Exchange::fails_like(const Exchange& other) const {
  const auto kind_of = [](const Reply& each) {
    const auto* failed = std::get_if<Failed>(&each);
    return std::pair(each.index(), failed != nullptr ? failed->how.index() : 0);
  };
  // A plugin's own message may hold a time or an address, which differ from run to run.
  const bool says_the_same =
      failure_in<PluginError>(reply) != nullptr || message_in(reply) == message_in(other.reply);
  const Ending mine = ending();
  const Ending theirs = other.ending();
  return kind_of(reply) == kind_of(other.reply) && says_the_same &&
         phases().last == other.phases().last && mine.signal == theirs.signal &&
         mine.exit_code == theirs.exit_code && mine.limit == theirs.limit;
}

}  // namespace archreg
