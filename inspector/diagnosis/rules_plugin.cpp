#include <fmt/format.h>

#include <archreg/plugin.h>

#include "inspector/diagnosis/rules.hpp"
#include "support/files.hpp"

namespace archreg::rules {

Finding abi_mismatch(const Evidence& evidence) {
  const auto& theirs = evidence.report.foreign_abi;
  if (!theirs) return std::nullopt;
  const std::string ours = fmt::format("{}.{}", ARCHREG_ABI_MAJOR, ARCHREG_ABI_MINOR);
  return Diagnosis{
      .cause = "abi_mismatch",
      .culprit = evidence.subject,
      .summary = fmt::format("{} is built for plugin ABI {}, and this archreg has ABI {}.",
                             evidence.subject, *theirs, ours),
      .remedy = "Update archreg, or rebuild the plugin against this archreg's plugin.h.",
      .facts = {{"plugin_abi", *theirs}, {"host_abi", ours}}};
}

Finding not_a_plugin(const Evidence& evidence) {
  if (!evidence.report.has_no_entry || !evidence.has_verdict()) return std::nullopt;
  return Diagnosis{
      .cause = "not_a_plugin",
      .culprit = evidence.subject,
      .summary = evidence.subject +
                 " loads, with all that it needs, but is not an archreg plugin: it does not export "
                 "archreg_plugin_entry.",
      .remedy = "Nothing, if it is some other library. A plugin needs ARCHREG_PLUGIN(describe)."};
}

Finding plugin_error(const Evidence& evidence) {
  const Report& report = evidence.report;
  if (!evidence.has_verdict() || !(report.error || report.malformed)) return std::nullopt;
  const std::string message(trim(report.error.value_or(report.malformed.value_or(""))));
  return Diagnosis{
      .cause = "plugin_error",
      .culprit = evidence.subject,
      .summary =
          fmt::format("{} {}: {}", evidence.subject,
                      report.error ? "reports an error" : "gives a malformed result", message),
      .remedy = report.error ? "Act on that message, or report it to the plugin's authors."
                             : "Update the plugin, or report this to its authors.",
      .facts = {{"message", message}}};
}

Finding declined(const Evidence& evidence) {
  const auto& reason = evidence.report.declined;
  if (!reason || !evidence.has_verdict()) return std::nullopt;
  return Diagnosis{.cause = "declined",
                   .culprit = evidence.subject,
                   .summary = fmt::format("{} declines this host: {}", evidence.subject, *reason),
                   .remedy = "Use a host that meets that need, or another build of the plugin.",
                   .facts = {{"reason", *reason}}};
}

Finding unexplained_load_error(const Evidence& evidence) {
  const auto& message = evidence.report.load_error;
  if (!message) return std::nullopt;
  return Diagnosis{
      .cause = "unknown",
      .summary = "The loader refuses it, for a reason that archreg cannot confirm: " + *message,
      .remedy = "Add --env LD_DEBUG=libs to see the loader's own account in the evidence."};
}

}  // namespace archreg::rules
