#include "diagnosis/log/next_steps.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

bool is_among(Cause cause, std::initializer_list<Cause> causes) {
  return std::ranges::find(causes, cause) != causes.end();
}

bool has_shortage(const Diagnosis& diagnosis, const char* kind) {
  const auto shortage = diagnosis.facts.find("shortage");
  return shortage != diagnosis.facts.end() && shortage->second == Value(kind);
}

// A rehearsal has no GPU that could fail, no network, no port and no requests. It does count the
// GPUs that a flag asks for.
bool can_be_rehearsed(const Diagnosis& diagnosis) {
  using enum Cause;
  return !is_among(diagnosis.cause, {gpu_fault, address_in_use, killed, stalled, timeout}) &&
         (diagnosis.cause != distributed_start || diagnosis.culprit.starts_with("--")) &&
         diagnosis.launch_phase != words_for(LaunchPhase::serving).name;
}

// The output leaves room for a rehearsal to say more.
bool is_open(const Diagnosis& diagnosis) {
  using enum Cause;
  return is_among(diagnosis.cause, {unknown, exited, python_error, engine_error}) ||
         (row_of(diagnosis.cause).section == model_section && diagnosis.cause != no_device &&
          (diagnosis.culprit.empty() || diagnosis.facts.contains("code")));
}

// What the reader must do to the line.
std::string what_is_lacking(const EngineLaunch& launch) {
  if (launch.is_whole) return "";
  return launch.model.empty() ? ", filling in its model and arguments"
                              : ", adding its other arguments";
}

}  // namespace

bool may_be_cured(const Diagnosis& diagnosis) {
  static const Pattern variable(R"(^[A-Z][A-Z\d]*_[A-Z\d_]+(?:=|$))");
  if (!can_be_rehearsed(diagnosis)) return false;
  const auto signal = diagnosis.facts.find("signal");
  const bool has_signal = signal != diagnosis.facts.end();
  switch (diagnosis.cause) {
    case Cause::invalid_argument:
    case Cause::unsupported_feature:
    case Cause::invalid_template:
    case Cause::distributed_start:
      return true;
    case Cause::out_of_memory:
    case Cause::too_large:
      // A rehearsal knows nothing of a GPU's other users, or of the kernel's choice of a victim.
      return !has_shortage(diagnosis, "share") && !has_shortage(diagnosis, "shared_memory") &&
             (!has_signal || signal->second != Value("SIGKILL"));
    case Cause::environment:
      return variable.find(diagnosis.culprit).has_value();
    case Cause::engine_error:
    case Cause::unknown:
      return !has_signal && diagnosis.facts.contains("exception");
    default:
      return false;
  }
}

void add_next_steps(Diagnosis& diagnosis, const EngineLaunch& launch, const Secrets& secrets) {
  if (launch.engine == nullptr || !can_be_rehearsed(diagnosis)) return;
  const bool finds_fix = may_be_cured(diagnosis);
  if (!is_open(diagnosis) && !finds_fix && launch.model.empty()) return;
  const std::string line = check_line(launch, secrets);
  diagnosis.facts["check_command"] = line;
  if (has_shortage(diagnosis, "weights"))
    diagnosis.facts["fit_command"] = fit_line(launch, secrets);

  Strings notes;
  if (is_open(diagnosis)) {
    const bool says_nothing = diagnosis.cause == Cause::unknown && !diagnosis.is_known_error;
    diagnosis.remedy =
        fmt::format("{}Rehearse the launch{}, which sees what the engine has in hand{}: {}",
                    says_nothing ? "" : diagnosis.remedy + " ", what_is_lacking(launch),
                    finds_fix ? ", and finds the fix if other arguments cure it" : "", line);
  } else if (finds_fix || !launch.is_whole) {
    notes.push_back(fmt::format("Run that{}. It rehearses the launch{}.", what_is_lacking(launch),
                                finds_fix ? ", and finds the fix if other arguments cure it" : ""));
  }
  if (!launch.gpu.doubt.empty()) notes.push_back(launch.gpu.doubt);
  if (!notes.empty()) diagnosis.facts["check_note"] = join(notes, " ");
}

}  // namespace archreg
