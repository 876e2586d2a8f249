// An engine that works, and refuses a model or a launch.

#include <fmt/format.h>

#include "diagnosis/adapter_story.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/serving_story.hpp"
#include "diagnosis/shortage.hpp"
#include "diagnosis/tensor_story.hpp"
#include "support/files.hpp"

namespace archreg::rules {
namespace {

std::string engine_title(const Evidence& evidence) {
  const std::string& version = evidence.engine_version;
  if (version.empty()) return evidence.engine.empty() ? "The program" : evidence.engine;
  return fmt::format(fmt::runtime(contains(version, " ") ? "{} ({})" : "{} {}"), evidence.engine,
                     version);
}

std::string on_one_line(std::string text) {
  constexpr std::size_t longest = 400;
  text = text.substr(0, text.find(" [type="));  // Pydantic goes on with the whole input.
  text = join(split(text, " \t\r\n"), " ");
  if (text.size() > longest) text = text.substr(0, text.find_last_of(" ,", longest)) + " ...";
  return text;
}

// An exception is quoted whole, and a log by the lines that matched. The evidence has the rest.
std::string quotation(const Evidence& evidence, const KnownError& error) {
  return on_one_line(evidence.failure<PythonException>() != nullptr ? error.message : error.lines);
}

std::string usual_remedy(Cause cause, const Evidence& evidence) {
  switch (cause) {
    case Cause::invalid_config:
      return "Fix that value in the config, or take the config from the model's source again.";
    case Cause::invalid_tokenizer:
      return "Download the tokenizer's files again, or copy them from the base model.";
    case Cause::invalid_argument:
      return "Change that argument, or leave it out.";
    case Cause::unsupported_feature:
    case Cause::unknown_architecture:
      return fmt::format(
          "Use a version of {} or a device that has it, or another variant of the model.",
          evidence.engine.empty() ? "the engine" : evidence.engine);
    case Cause::weights_mismatch:
      return "Use the config that was saved with these weights, or convert the model again.";
    case Cause::missing_module:
      return "Install the package that the message names.";
    case Cause::missing_file:
      return "Correct that path, or put the file there, readable by this user.";
    case Cause::remote_code:
      if (evidence.is_command)
        return "If you trust the model's code, start it with trust_remote_code.";
      return "If you trust the model's code, give archreg --trust-remote-code, before any --.";
    case Cause::incomplete_model:
      return "Download the model again, with all of its files.";
    case Cause::invalid_model:
      return "Convert or download the model again.";
    default:
      return "Act on that message.";
  }
}

void add_context(const RehearsalReport& report, Diagnosis& diagnosis) {
  if (!report.part.empty()) {
    diagnosis.summary = fmt::format("In {}: {}", report.part, diagnosis.summary);
    diagnosis.facts["part"] = report.part;
    if (diagnosis.cause == Cause::weights_mismatch) name_base_model(report.base, diagnosis);
  }
  if (diagnosis.cause == Cause::invalid_argument) return name_argument(report, diagnosis);
  if (report.file.empty()) return;
  diagnosis.facts["file"] = report.file;
  if (diagnosis.culprit.empty()) diagnosis.culprit = report.file;
  if (!contains(diagnosis.summary, file_name(report.file))) {
    diagnosis.summary += fmt::format(" (It was reading {}.)", report.file);
  }
}

}  // namespace

void name_argument(const RehearsalReport& report, Diagnosis& diagnosis) {
  if (!report.argument.empty()) {
    diagnosis.culprit = report.argument;
    diagnosis.remedy = fmt::format("Change {}, or leave it out.", report.argument);
  }
  if (report.values.empty()) return;
  diagnosis.facts["values"] = report.values;
  diagnosis.remedy = fmt::format("In the place of {}, use {}.", diagnosis.culprit, report.values);
}

// A crash is no refusal, whatever the adapter expected.
Finding noted_shortage(const Evidence& evidence) {
  const RehearsalReport& report = evidence.rehearsal;
  const bool was_refused =
      evidence.failure<PythonException>() != nullptr || evidence.failure<PluginError>() != nullptr;
  if (!report.shortage || report.current_stage() != Stage::memory || !was_refused)
    return std::nullopt;
  return tell_shortage(*report.shortage, report, on_one_line(message_in(evidence.reply)));
}

Finding refused_template(const Evidence& evidence) {
  return template_behind_refusal(evidence.rehearsal.serving);
}

// The table's other causes come first: a loader may have a tensor in hand as it meets a cut file.
Finding mismatched_tensors(const Evidence& evidence) {
  const RehearsalReport& report = evidence.rehearsal;
  const auto& known = evidence.known_error;
  const std::vector<TensorFault> tensors = report.tensors_in(report.part);
  if (tensors.empty() || (known && known->cause != Cause::weights_mismatch)) {
    return std::nullopt;
  }
  // Without the table's word, only an error that the loader raised is known to be about them.
  const bool is_loaders = report.current_stage() == Stage::weights && evidence.has_verdict() &&
                          evidence.exception().package.empty();
  if (!known && !is_loaders) return std::nullopt;
  Diagnosis diagnosis = tell_tensor_story(tensors);
  add_context(report, diagnosis);
  return diagnosis;
}

Finding known_error(const Evidence& evidence) {
  if (!evidence.known_error) return std::nullopt;
  const KnownError& error = *evidence.known_error;
  const bool is_lack = row_of(error.cause).status == Status::unsupported;
  // The words may be about the config, where the adapter has found the argument that put them
  // there.
  const bool is_arguments =
      error.cause == Cause::invalid_config && !evidence.rehearsal.argument.empty();
  Diagnosis diagnosis{
      .cause = is_arguments ? Cause::invalid_argument : error.cause,
      .culprit = error.culprit,
      .summary = !error.summary.empty() ? error.summary
                                        : fmt::format("{} {}: {}", engine_title(evidence),
                                                      is_lack ? "cannot serve it" : "refuses it",
                                                      quotation(evidence, error)),
      .remedy = error.remedy.empty() ? usual_remedy(error.cause, evidence) : error.remedy};
  if (is_lack && !evidence.is_command) diagnosis.facts["engine_version"] = evidence.engine_version;
  if (error.cause == Cause::address_in_use && !contains(diagnosis.summary, error.culprit)) {
    diagnosis.summary += fmt::format(" It is {}.", error.culprit);
  }
  if (error.cause == Cause::too_large && evidence.rehearsal.current_stage() == Stage::memory) {
    diagnosis.remedy = error.remedy;
    add_memory_figures(evidence.rehearsal, diagnosis);
  }
  add_context(evidence.rehearsal, diagnosis);
  return diagnosis;
}

}  // namespace archreg::rules
