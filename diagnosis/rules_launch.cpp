// A launch whose output tells of a failure, and not of its cause.

#include <fmt/format.h>

#include "diagnosis/rules.hpp"

namespace archreg::rules {

// An assertion without words, or a missing key, deep in an engine can stand for nearly any cause.
Finding bare_exception(const Evidence& evidence) {
  const PythonException& exception = evidence.exception();
  const bool has_no_words =
      exception.message.substr(0, exception.message.find('\n')) == exception.type;
  const bool is_bare_key = exception.type == "KeyError" && split(evidence.told, " ").size() == 2;
  if (!evidence.is_command || evidence.engine.empty() || exception.type.empty() ||
      !(has_no_words || is_bare_key || exception.type == "IndexError")) {
    return std::nullopt;
  }
  return Diagnosis{.cause = Cause::unknown,
                   .summary = fmt::format(
                       "The output is not enough to name the cause: {} raises only {}.",
                       exception.site.empty() ? evidence.engine : exception.site, evidence.told),
                   .remedy = "Read the code at that line."};
}

// A program that is no engine, and says why it exits in words of its own, has simply exited.
Finding unexplained_output(const Evidence& evidence) {
  if (!evidence.is_command || (!evidence.is_log && evidence.engine.empty())) return std::nullopt;
  return Diagnosis{
      .cause = Cause::unknown,
      .summary =
          "The output is not enough to name the cause. " +
          (evidence.told.empty() ? fmt::format("It ends with {} and no reason.", evidence.symptom())
                                 : "It says: " + evidence.told),
      .remedy =
          "Get the whole output, from its start and of every process; or start the launch "
          "with 'archreg run', or rehearse it with 'archreg check -- COMMAND...'."};
}

}  // namespace archreg::rules
