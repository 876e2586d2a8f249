#pragma once

#include <set>

#include "deployment/checkout.hpp"
#include "deployment/container_guide.hpp"
#include "deployment/site.hpp"
#include "support/environment.hpp"

namespace archreg {

// A launch as a file has it. If the site has a doubt, the words may be few or none.
struct FoundLaunch {
  FileLine place;
  Site site;
  const ContainerGuide* guide = nullptr;  // Null if not even the engine is known.
  Strings program;                        // With its module or subcommand.
  Strings arguments;
  bool is_program_assumed = false;  // The image's entry point is not known for sure.
};

// One look through deployment files: what it is given, and what it has found.
struct Survey {
  ContainerGuides guides;
  std::vector<Mount> mounts;  // The user's.
  Environment caller;         // Only compose takes variables from it, and a script its HOME.
  Variables given;            // Those of --env.
  Checkout checkout;

  Unknowns unknowns;
  std::vector<FoundLaunch> launches;
  Strings left_out;  // Marks, for what may start a server and shows no sign of one.
  std::map<FileLine, std::string>
      templates;  // Those of a chart, by where each one's output starts.
  std::map<std::string, Site> named_containers;  // For a later `docker exec`.
  std::string lost_track;  // A mark, for the last program that may have started anything.

  void add(FoundLaunch launch);
  // For what may be a launch, and cannot be read as one.
  void add_unread(const std::string& mark, Site site, const ContainerGuide* guide = nullptr);
  void leave_out(const FileLine& place, const std::string& reason);
  std::string notice(const std::string& mark) const;

  // A mark for a variable that has no value in the files.
  std::string unset_variable(const std::string& name, const FileLine& place);
  // One for a file of settings that is not here. `what` leads up to its name.
  std::string absent_settings(const std::string& what, const std::string& path,
                              const FileLine& place);
  // One whose value must go nowhere.
  std::string secret(const std::string& origin, const FileLine& place);
  // That, if the variable holds a secret, and else its value.
  std::string unless_secret(const std::string& name, const std::string& value,
                            const FileLine& place);

  // The text of a file that a deployment file names, and the name to report it under.
  struct SideFile {
    std::string text;
    std::optional<std::string> name;
  };
  std::optional<SideFile> side_file(const std::string& path, const Site& site);
  bool may_read(const std::string& here) const;
  std::set<std::string> withheld;  // Side files that are here, but outside the checkout.
  std::string why_absent(const std::string& path) const;

  // These throw UsageError past a limit.
  void spend(std::size_t steps, const FileLine& place);
  void check_size(const std::string& value, const FileLine& place);
  std::size_t steps_left = 0;

  class Nesting {
   public:
    Nesting(Survey& survey, const FileLine& place);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --survey_.depth; }

   private:
    Survey& survey_;
  };
  int depth = 0;
};

bool holds_secret(const std::string& variable, const std::string& value);

// Without a byte-order mark and carriage returns. Throws UsageError if it is not text.
std::string clean_text(std::string_view bytes, const std::string& file);

}  // namespace archreg
