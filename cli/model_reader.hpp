#pragma once

#include <atomic>

#include "cli/invocation.hpp"
#include "cli/text/checked_model.hpp"
#include "model/candidate.hpp"

namespace archreg {

// Reads a model wherever it lives: on this host, or on a hub. Several threads may use it at once.
class ModelReader {
 public:
  using ShowProgress = std::function<void(const std::string&)>;
  ModelReader(const Invocation& call, ShowProgress show) : call_(call), show_(std::move(show)) {}

  struct Item {
    CheckedModel checked;
    std::optional<Candidate> candidate;  // Without this, `checked` has the error.
  };
  // A repository of several GGUFs gives one for each.
  std::vector<Item> read(const std::string& name, const CheckOptions& options, bool rehearses);

  bool has_fetched() const { return has_fetched_; }

 private:
  std::vector<Item> fetch(const std::string& name, ModelCode code);

  const Invocation& call_;
  ShowProgress show_;
  std::atomic<bool> has_fetched_ = false;
};

}  // namespace archreg
