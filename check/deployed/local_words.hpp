#pragma once

#include "deployment/survey.hpp"
#include "support/json.hpp"

namespace archreg {

// Makes a launch's arguments and variables fit for a rehearsal here. A path becomes the one that it
// has on this host, and a secret is masked. Throws Obstacle for what is unknown or out of reach,
// and for all that would have the engine load code of the file's choosing.
class LocalWords {
 public:
  LocalWords(Survey& survey, const FoundLaunch& launch);

  Strings arguments(const Strings& words);
  Variables variables();  // Only the engine's own.

  Variables given_files;  // Those that exist only in the deployment files, by their paths.
  Variables shown_paths;  // The launch's own path for each of this host's.
  Strings set_aside;      // Options that name where it writes, or its certificates.
  Strings shown_variables;

 private:
  std::string known(const std::string& text) const;
  void refuse_code_option(const std::string& option) const;
  [[noreturn]] void refuse_code(const std::string& what, const std::string& remedy = {}) const;
  std::string value(const std::string& text, const std::string& option);
  void change_json(Json& json, const std::string& option);
  std::string piece(const std::string& text, const std::string& option);
  std::optional<std::string> local_path(const std::string& text, const std::string& option,
                                        bool must_reach);

  Survey& survey_;
  const FoundLaunch& launch_;
  const ContainerGuide& guide_;
  Variables secrets_;
  bool is_among_labels_ = false;
};

}  // namespace archreg
