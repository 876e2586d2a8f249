#include <fmt/format.h>

#include <archreg/plugin.h>

#include "diagnosis/rules.hpp"
#include "support/files.hpp"

namespace archreg::rules {

Finding abi_mismatch(const Evidence& evidence) {
  const auto* theirs = evidence.failure<ForeignAbi>();
  if (theirs == nullptr) return std::nullopt;
  const std::string ours = fmt::format("{}.{}", ARCHREG_ABI_MAJOR, ARCHREG_ABI_MINOR);
  return Diagnosis{
      .cause = Cause::abi_mismatch,
      .culprit = evidence.subject,
      .summary = fmt::format("{} is built for plugin ABI {}, and this archreg has ABI {}.",
                             evidence.subject, theirs->version, ours),
      .remedy = "Update archreg, or rebuild the plugin against this archreg's plugin.h.",
      .facts = {{"plugin_abi", theirs->version}, {"host_abi", ours}}};
}

Finding not_a_plugin(const Evidence& evidence) {
  if (!std::holds_alternative<NotProvided>(evidence.reply) || !evidence.has_verdict())
    return std::nullopt;
  return Diagnosis{
      .cause = Cause::not_a_plugin,
      .culprit = evidence.subject,
      .summary = evidence.subject +
                 " loads, with all that it needs, but is not an archreg plugin: it does not export "
                 "archreg_plugin_entry.",
      .remedy = "Nothing, if it is some other library. A plugin needs ARCHREG_PLUGIN(describe)."};
}

Finding plugin_error(const Evidence& evidence) {
  const auto* error = evidence.failure<PluginError>();
  const auto* malformed = evidence.failure<Malformed>();
  if (!evidence.has_verdict() || (error == nullptr && malformed == nullptr)) return std::nullopt;
  if (error != nullptr && error->is_own_limit) {
    return Diagnosis{.cause = Cause::not_judged,
                     .summary = fmt::format("archreg could not judge it: {}.", error->message),
                     .remedy = "Check a real model of this architecture, or try a real start."};
  }
  const bool is_reported = error != nullptr;
  const std::string message(trim(is_reported ? error->message : malformed->problem));
  Diagnosis diagnosis{
      .cause = Cause::plugin_error,
      .culprit = evidence.subject,
      .summary =
          fmt::format("{} {}: {}", evidence.subject,
                      is_reported ? "reports an error" : "gives a malformed result", message),
      .remedy = fmt::format(
          fmt::runtime(is_reported ? "Act on that message, or report it to the {}'s authors."
                                   : "Update the {}, or report this to its authors."),
          evidence.subject_noun()),
      .facts = {{"message", message}}};
  if (is_reported && error->is_unrecognised_engine) diagnosis.facts["unrecognised_engine"] = true;
  return diagnosis;
}

Finding declined(const Evidence& evidence) {
  const auto* refusal = std::get_if<Declined>(&evidence.reply);
  if (refusal == nullptr || !evidence.has_verdict()) return std::nullopt;
  return Diagnosis{
      .cause = Cause::declined,
      .culprit = evidence.subject,
      .summary = fmt::format("{} declines this host: {}", evidence.subject, refusal->reason),
      .remedy = fmt::format("Use a host that meets that need, or another build of the {}.",
                            evidence.subject_noun()),
      .facts = {{"reason", refusal->reason}}};
}

Finding unexplained_load_error(const Evidence& evidence) {
  const auto* error = evidence.failure<LoadError>();
  if (error == nullptr) return std::nullopt;
  return Diagnosis{
      .cause = Cause::unknown,
      .summary =
          "The loader refuses it, for a reason that archreg cannot confirm: " + error->message,
      .remedy = "Add --env LD_DEBUG=libs to see the loader's own account in the evidence."};
}

}  // namespace archreg::rules
