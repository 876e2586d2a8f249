#pragma once

#include <functional>

#include "run/output_tap.hpp"
#include "support/environment.hpp"
#include "support/json.hpp"
#include "support/output_file.hpp"

namespace archreg {

// Tells what became of a launch, on stderr and in the files that were asked for. A `report` is as
// launch_report gives it.
class Reporter {
 public:
  // The references outlive it. Throws UsageError.
  Reporter(const std::string& report_path, const std::string& termination_path, bool is_json,
           const Environment& environment, std::vector<OutputTap>& taps);

  bool has_reader() const { return has_files_ || !is_stderr_discarded(); }

  // These are for while the command runs.
  void write_drafts(const Json& report);
  void withdraw_drafts();

  void revise_report(const Json& report);  // Unless it would follow the earlier one.

  // The others follow the command's last output, and give false if its reader has stalled. They
  // throw Error.
  bool conclude(const Json& report, bool is_worth_telling);
  bool announce_search(const Json& report, double seconds);
  bool conclude_search(const Json& report);
  bool tell_trouble(const std::string& message);

 private:
  void write_files(const Json& report);
  bool print_in_turn(const std::function<void()>& print);
  bool print_json(const Json& report);

  OutputFile report_file_;
  OutputFile termination_log_;
  bool has_files_;
  bool is_json_;
  const Environment& environment_;
  std::vector<OutputTap>& taps_;
};

}  // namespace archreg
