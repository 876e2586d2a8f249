#include "run/fix_search.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/options.hpp"
#include "diagnosis/log/same_fault.hpp"
#include "run/bounded_child.hpp"
#include "support/installation.hpp"
#include "support/set_aside.h"
#include "support/shell_line.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

// The launch alone says which engine is asked, so no daemon, engine or variable of the settings
// may reach the child. The LD_ variables are set aside, as the launcher does.
Environment environment_for_check(const Environment& launch) {
  Environment environment;
  for (const auto& [name, value] : launch)
    environment.set(name.starts_with("LD_") ? ARCHREG_SET_ASIDE_PREFIX + name : name, value);
  for (const Option& option : options()) environment.unset(option.variable());
  environment.set("HF_HUB_OFFLINE", "1");  // The engine has downloaded whatever it could.
  return environment;
}

Strings check_command(const FixRequest& request, const FixSettings& settings) {
  Strings command{Installation::of_this_program().program("cli"), "check", "--json",
                  "--config=/dev/null", fmt::format("--fix-budget={}", settings.seconds)};
  std::ranges::copy(settings.check_options, std::back_inserter(command));
  if (request.trusts_model_code) command.emplace_back("--trust-remote-code");
  command.emplace_back("--");
  std::ranges::copy(request.launch, std::back_inserter(command));
  return command;
}

Json without_search(Json diagnosis) {
  for (const char* key : {"fix", "other_faults", "search"}) diagnosis.erase(key);
  return diagnosis;
}

}  // namespace

void ask_check_for_fix(const FixRequest& request, const FixSettings& settings, Json& diagnosis) {
  using namespace std::chrono;
  const auto deadline =
      steady_clock::now() + duration_cast<nanoseconds>(duration<double>(settings.seconds));
  const ChildOutcome child = run_bounded(check_command(request, settings),
                                         environment_for_check(request.environment), deadline);
  const auto end_with = [&](const char* outcome) { diagnosis["search"] = {{"outcome", outcome}}; };
  if (child.end == ChildOutcome::End::interrupted) return end_with("interrupted");
  if (child.end == ChildOutcome::End::out_of_time) return end_with("out_of_time");

  const Json answer = parse_json(child.output).value_or(Json());
  const Json& rehearsed = member(answer, "diagnosis");
  if (!has_met_fault(rehearsed, diagnosis)) {
    const bool was_judged = answer.contains("verdict") && answer["verdict"] != "not_judged";
    return end_with(was_judged ? "not_reproduced" : "not_judged");
  }
  end_with("none");
  // Where the search has learnt nothing, the launch's own remedy knows more.
  if (rehearsed.contains("fix") || member(member(rehearsed, "search"), "outcome") == "unproven")
    diagnosis["remedy"] = rehearsed["remedy"];
  for (const char* key : {"fix", "other_faults", "search"}) {
    if (rehearsed.contains(key)) diagnosis[key] = rehearsed[key];
  }
  if (rehearsed.contains("fix") && !request.folder.empty()) {
    diagnosis["fix"]["command"] = fmt::format("cd {} && {}", exact_shell_word(request.folder),
                                              member_text(rehearsed["fix"], "command"));
  }
  if (!is_same_fault(rehearsed, diagnosis)) {
    // The rehearsal has met the launch's fault only after another.
    Json& others = diagnosis["other_faults"];
    *std::ranges::find_if(others, [&](const Json& each) {
      return is_same_fault(each, diagnosis);
    }) = without_search(rehearsed);
  }
}

}  // namespace archreg
