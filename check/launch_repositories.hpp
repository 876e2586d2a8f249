#pragma once

#include "check/companions.hpp"
#include "check/launch_options.hpp"
#include "model/hub/repositories.hpp"

namespace archreg {

// The repositories of the hub that one launch names, found as its engine would find them.
class LaunchRepositories {
 public:
  // `options` have the launch's own variables, which only say what is
  // named. `revision` is the one that the launch gives, or empty.
  LaunchRepositories(Repositories& repositories, const Manifest& engine, LaunchOptions options,
                     ModelCode code, std::string revision);

  // Whether the engine would take this name of its model for a repository. `names_repository` is
  // that of the Launch.
  bool is_repository(const std::string& model, bool names_repository) const;
  bool needs_hub(const std::string& model) const;

  // These two throw OutOfReach. The first adds the projector that the engine would take.
  Candidate find_model(const std::string& model, Companions& companions) const;
  void find_companions(const std::string& model, const Candidate& found,
                       Companions& companions) const;

 private:
  Repositories::Wanted wanted_model(const std::string& model) const;
  Repositories::Found find(const Repositories::Wanted& wanted) const;
  std::string value_of(const Strings& options) const;
  void take_code(const HubName& model, Candidate& candidate) const;

  Repositories& repositories_;
  const Manifest& engine_;
  LaunchOptions options_;
  ModelCode code_;
  std::string revision_;
};

// Something that a launch names cannot be had, which is no fault of the launch.
struct OutOfReach : std::exception {
  OutOfReach(const std::string& name, const std::string& reason);
  const char* what() const noexcept override { return diagnosis.summary.c_str(); }

  Diagnosis diagnosis;
};

}  // namespace archreg
