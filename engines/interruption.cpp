#include "engines/interruption.hpp"

#include <atomic>

namespace archreg {
namespace {

std::atomic<int> deferred_signal = 0;

}  // namespace

Interruption::Interruption() {
  struct sigaction action{};
  action.sa_handler = [](int number) { deferred_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (std::size_t i = 0; i < signals_.size(); ++i) {
    sigaction(signals_[i], nullptr, &before_[i]);
    if (before_[i].sa_handler != SIG_IGN) sigaction(signals_[i], &action, nullptr);  // As by nohup.
  }
}

Interruption::~Interruption() {
  for (std::size_t i = 0; i < signals_.size(); ++i) sigaction(signals_[i], &before_[i], nullptr);
  if (const int number = deferred_signal.exchange(0)) std::raise(number);
}

bool Interruption::has_come() { return deferred_signal != 0; }

void Interruption::check() {
  if (has_come()) throw Interrupted();
}

}  // namespace archreg
