#pragma once

#include <mutex>

#include "check/launch_repositories.hpp"
#include "cli/invocation.hpp"
#include "cli/text/checked_model.hpp"

namespace archreg {

// Reads a model wherever it lives: on this host, or on a hub. One that many launches name is read
// once. Only the caller's variables say how the hub is reached. Several threads may use it at once.
class ModelReader {
 public:
  using ShowProgress = std::function<void(const std::string&)>;
  ModelReader(const Invocation& call, ShowProgress show);

  struct Item {
    CheckedModel checked;
    std::optional<Candidate> candidate;  // Without this, `checked` has the error.
    Companions companions;
  };
  // A repository of several GGUFs gives one for each, unless a launch's engine chooses.
  std::vector<Item> read(const std::string& name, const CheckOptions& options, bool rehearses);

  // Whether `read` would wait for the hub.
  bool needs_hub(const std::string& name, const CheckOptions& options);

  // Frees what was read for any other model than these.
  void keep_only(const Strings& names);

  bool has_fetched() const { return fetcher_.has_fetched(); }

 private:
  const Manifests& adapters();
  LaunchRepositories repositories_of(const Manifest& engine, const CheckOptions& options);
  std::optional<LaunchRepositories> launch_that_names(const std::string& name,
                                                      const CheckOptions& options);
  std::vector<Item> read_models(const std::string& name, const CheckOptions& options,
                                bool wants_skeleton);
  void add_companions(const std::string& name, const CheckOptions& options, Item& item);
  std::vector<Item> fetch(const std::string& name, ModelCode code);
  Item unjudged(const std::string& name, Diagnosis obstacle) const;

  const Invocation& call_;
  ShowProgress show_;
  HubFetcher fetcher_;
  Repositories repositories_;
  OncePerKey<std::tuple<std::string, ModelCode, bool>, std::vector<Item>> read_;
  std::once_flag has_adapters_;
  Manifests adapters_;
};

}  // namespace archreg
