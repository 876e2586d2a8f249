#include <fmt/format.h>

#include "diagnosis/rules.hpp"
#include "support/files.hpp"

namespace archreg::rules {
namespace {

const std::string& interpreter(const Evidence& evidence) {
  return evidence.interpreter.empty() ? evidence.subject : evidence.interpreter;
}

std::string install_command(const Evidence& evidence) {
  const std::string& requirement = evidence.exception().requirement;
  return fmt::format(
      "{} -m pip install {}", shell_word(interpreter(evidence)),
      shell_word(requirement.empty() ? evidence.exception().distribution : requirement));
}

// A package is moved as its folder, not as its __init__.py.
std::string place_of(const std::string& module_file) {
  return file_name(module_file) == "__init__.py" ? parent_folder(module_file) : module_file;
}

Diagnosis shadowing(const ModuleShadow& shadow) {
  return {.cause = Cause::shadowed_module,
          .culprit = place_of(shadow.used),
          .summary = fmt::format("{} is imported as {}, and hides {}.", place_of(shadow.used),
                                 shadow.name, place_of(shadow.hidden)),
          .remedy = fmt::format("Rename {}, or take its folder off the Python path.",
                                place_of(shadow.used)),
          .facts = {{"used", shadow.used}, {"hidden", shadow.hidden}}};
}

// Of the modules in a guilty folder that hide others, the one that the failure involves.
const ModuleShadow* shadow_in(const Evidence& evidence, const std::string& folder) {
  const ModuleShadow* found = nullptr;
  for (const ModuleShadow& shadow : evidence.footprint.shadows) {
    if (!same_file(parent_folder(place_of(shadow.used)), folder)) continue;
    if (shadow.name == evidence.exception().package) return &shadow;
    if (found == nullptr && has(evidence.footprint.files, shadow.used)) found = &shadow;
    for (const std::string& frame : evidence.python_stack) {
      if (frame.starts_with(place_of(shadow.used))) return &shadow;
    }
  }
  return found;
}

}  // namespace

Finding proven_python_path(const Evidence& evidence) {
  const Suspects& guilty = evidence.experiments.guilty;
  if (guilty.empty() || guilty[0].kind != Suspect::Kind::python_path) return std::nullopt;
  Strings entries;
  const ModuleShadow* shadow = nullptr;
  for (const Suspect& suspect : guilty) {
    entries.push_back(suspect.entry);
    if (shadow == nullptr) shadow = shadow_in(evidence, suspect.entry);
  }
  const std::string names = join(entries, " and ");
  Diagnosis diagnosis{.cause = Cause::environment,
                      .culprit = "PYTHONPATH",
                      .summary = fmt::format("Having {} on PYTHONPATH causes {} {}.", names,
                                             evidence.symptom(), evidence.when()),
                      .remedy = fmt::format("Remove {} from PYTHONPATH.", names)};
  if (!evidence.debugger_hook.empty()) {
    diagnosis = {
        .cause = Cause::debugger,
        .culprit = evidence.debugger_hook,
        .summary = fmt::format("The debugger's hook {} causes {} {}.", evidence.debugger_hook,
                               evidence.symptom(), evidence.when()),
        .remedy = fmt::format("Keep the debugger out of child processes (\"subProcess\": false "
                              "in VS Code), or remove {} from PYTHONPATH.",
                              names)};
  } else if (shadow != nullptr) {
    diagnosis = shadowing(*shadow);
  }
  diagnosis.facts["path_entries"] = entries;
  diagnosis.proven = true;
  return diagnosis;
}

// Only a worker has checked that the policy really refuses this digest.
Finding python_fips_blocked(const Evidence& evidence) {
  const std::string& digest = evidence.exception().refused_digest;
  if (digest.empty()) return std::nullopt;
  const std::string& site = evidence.exception().site;
  return Diagnosis{.cause = Cause::fips_blocked,
                   .culprit = site,
                   .summary = fmt::format("{} uses {}, which this host's crypto policy blocks.",
                                          site, upper_case(digest)),
                   .remedy = fmt::format(
                       "Have that call pass usedforsecurity=False or use SHA-256, or update {} "
                       "to a version that does.",
                       evidence.exception().site_package),
                   .facts = {{"algorithm", upper_case(digest)}, {"call_site", site}}};
}

// The module that lacks something hides another, and no experiment showed that it is beside the
// point.
Finding shadowed_module(const Evidence& evidence) {
  const std::string& package = evidence.exception().package;
  const auto shadow = std::ranges::find(evidence.footprint.shadows, package, &ModuleShadow::name);
  if (shadow == evidence.footprint.shadows.end()) return std::nullopt;
  const bool is_cleared =
      std::ranges::any_of(evidence.experiments.cleared, [&](const Suspect& suspect) {
        return suspect.kind == Suspect::Kind::python_path &&
               same_file(suspect.entry, parent_folder(place_of(shadow->used)));
      });
  if (is_cleared) return std::nullopt;
  return shadowing(*shadow);
}

Finding missing_module(const Evidence& evidence) {
  const std::string& package = evidence.exception().package;
  if (package.empty() || evidence.exception().is_installed ||
      evidence.exception().type != "ModuleNotFoundError") {
    return std::nullopt;
  }
  return Diagnosis{
      .cause = Cause::missing_module,
      .culprit = package,
      .summary = fmt::format("The package {} is needed, and is not installed for {}.", package,
                             interpreter(evidence)),
      .remedy = evidence.exception().is_standard
                    ? fmt::format("Use a Python that was built with {}.", package)
                    : "Install it with: " + install_command(evidence),
      .facts = {{"interpreter", interpreter(evidence)}, {"needed_by", evidence.exception().site}}};
}

Finding version_conflict(const Evidence& evidence) {
  const std::string& package = evidence.exception().package;
  // Within one package, a missing name is a bug or a damaged copy, and no matter of versions.
  if (!evidence.exception().is_installed || evidence.exception().is_standard ||
      evidence.exception().is_circular || package == evidence.exception().site_package ||
      evidence.exception().site.empty()) {
    return std::nullopt;
  }
  const std::string& version = evidence.exception().installed_version;
  const std::string& requirement = evidence.exception().requirement;
  const std::string& importer = evidence.exception().site_package;
  Diagnosis diagnosis{
      .cause = Cause::version_conflict,
      .culprit = package,
      .summary = fmt::format("{} uses {}, which the installed {} lacks.", importer,
                             evidence.exception().wanted, trim(package + " " + version)),
      .remedy =
          fmt::format("Install a version of {} that has it, or a version of {} that fits this one.",
                      package, importer),
      .facts = {{"installed_version", version}, {"needed_by", evidence.exception().site}}};
  if (!requirement.empty()) {
    diagnosis.summary += fmt::format(" {} declares {}.", evidence.engine, requirement);
    diagnosis.remedy = fmt::format("Run: {}. If that changes nothing, this {} is too new for {}.",
                                   install_command(evidence), package, importer);
    diagnosis.facts["requirement"] = requirement;
  }
  return diagnosis;
}

// An extension that was built for another version of the library that it extends fails inside that
// library, which is not at fault.
Finding unfitting_package(const Evidence& evidence) {
  const std::optional<Pin>& pin = evidence.pin;
  const PythonException& exception = evidence.exception();
  const auto& known = evidence.known_error;
  if (!pin || !exception.package.empty() || (known && known->cause != Cause::version_conflict)) {
    return std::nullopt;
  }
  const bool lacks_own_operator = contains(exception.message, "operator " + pin->package + "::") &&
                                  contains(exception.message, "does not exist");
  if (!lacks_own_operator && (!pin->is_broken() || pin->package == evidence.engine)) {
    return std::nullopt;
  }
  Diagnosis diagnosis{
      .cause = Cause::version_conflict,
      .culprit = pin->package,
      .summary = fmt::format("{} does not fit the installed {}: {}",
                             trim(pin->package + " " + pin->version),
                             trim(pin->needed + " " + pin->installed), exception.message),
      .remedy =
          fmt::format("Install the {0} that was built for this {1}, from the same index as {1}.",
                      pin->package, pin->needed)};
  if (pin->requirement.empty()) return diagnosis;
  diagnosis.summary += fmt::format(" (It declares {}.)", pin->requirement);
  diagnosis.facts = {{"requirement", pin->requirement}, {"installed_version", pin->installed}};
  if (pin->is_broken()) diagnosis.remedy += fmt::format(" Or install {}.", pin->requirement);
  return diagnosis;
}

Finding python_error(const Evidence& evidence) {
  const PythonException* exception = evidence.failure<PythonException>();
  if (exception == nullptr || (!evidence.has_verdict() && !evidence.is_command))
    return std::nullopt;
  // A library that refuses a call is doing its job.
  if (!exception->caller.empty() && exception->caller_package != "archreg_adapter" &&
      has({"ValueError", "TypeError", "KeyError", "RuntimeError"}, exception->type)) {
    return Diagnosis{
        .cause = Cause::python_error,
        .culprit = exception->caller,
        .summary = fmt::format("{} makes a call that {} refuses: {}", exception->caller,
                               exception->site_package, exception->message),
        .remedy = fmt::format("Act on that message, or update {}, which makes the call.",
                              exception->caller_package),
        .facts = {{"refused_at", exception->site}}};
  }
  const std::string& site = evidence.exception().site;
  const std::string engine = evidence.engine.empty() ? "the program" : evidence.engine;
  std::string package = evidence.exception().site_package;
  if (package == "archreg_adapter") package = "the adapter of " + evidence.engine;
  if (package.empty()) package = site.empty() ? engine : "that file's package";
  return Diagnosis{
      .cause = Cause::python_error,
      .culprit = site,
      .summary =
          fmt::format("{} raises {}", site.empty() ? engine : site, evidence.exception().message),
      // In a launch, the user's own files and arguments are as likely to be behind it.
      .remedy =
          evidence.is_command
              ? "Act on that message."
              : fmt::format("Act on that message, or update {}, or send its authors this evidence.",
                            package)};
}

}  // namespace archreg::rules
