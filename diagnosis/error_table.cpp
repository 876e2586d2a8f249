#include "diagnosis/error_table.hpp"

#include "config/manifest_section.hpp"

namespace archreg {
namespace {

ErrorRow read_error_row(const ManifestSection& section) {
  ErrorRow row{.error = {.culprit = section.text("culprit"),
                         .summary = section.text("summary"),
                         .remedy = section.text("remedy"),
                         .fix = section.text("fix"),
                         .tries = section.texts("try")}};
  section.require("match");
  row.pattern = Pattern(section, "match");
  row.within = Pattern(section, "within");
  Strings causes{"consequence", "harmless", "$1"};
  for (const CauseRow& each : cause_table) causes.emplace_back(each.name);
  const std::string cause = section.one_of("cause", causes);
  row.quotes_cause = cause == "$1";
  row.error.cause = cause_named(cause).value_or(Cause::unknown);
  if (cause == "consequence") row.error.role = KnownError::Role::consequence;
  if (cause == "harmless") row.error.role = KnownError::Role::harmless;
  if (!section.text("stage").empty()) {
    row.stage = stage_named(section.one_of(
        "stage", {"config", "tokenizer", "build", "weights", "memory", "serving", "launch"}));
  }
  row.sees_other_lines = section.flag("with_other_lines");
  row.is_for_launches = section.text("stage") == "launch" || row.sees_other_lines ||
                        !row.within.empty() || row.error.role != KnownError::Role::cause;
  return row;
}

std::optional<KnownError> apply_row(const ErrorRow& row, const Strings& messages) {
  for (const std::string& message : messages) {
    const auto match = row.pattern.find(message);
    if (!match) continue;
    const std::size_t start = match->position;
    const std::size_t first = start == 0 ? 0 : message.rfind('\n', start - 1) + 1;
    const std::size_t end = message.find('\n', start + match->group(0).size());
    Strings tries;
    for (const std::string& change : row.error.tries) tries.push_back(match->format(change));
    return KnownError{.role = row.error.role,
                      .cause = row.quotes_cause
                                   ? cause_named(match->group(1)).value_or(Cause::unknown)
                                   : row.error.cause,
                      .culprit = match->format(row.error.culprit),
                      .summary = match->format(row.error.summary),
                      .remedy = match->format(row.error.remedy),
                      .fix = row.error.fix,
                      .tries = std::move(tries),
                      .message = message,
                      .lines = message.substr(first, end - first),
                      .is_catch_all = row.stage.has_value()};
  }
  return std::nullopt;
}

}  // namespace

ErrorTable::ErrorTable(const Strings& files) {
  for (const std::string& file : files) {
    const YamlDocument document(YamlDocument::read_text(file, "table of errors"), file);
    if (!document.root().IsSequence()) {
      throw UsageError(document.place(document.root()) +
                       ": expected a list of rows, each '- match: ...'");
    }
    for (const YAML::Node& node : document.root()) {
      rows_.push_back(read_error_row({document,
                                      node,
                                      {"match", "stage", "within", "with_other_lines", "cause",
                                       "culprit", "summary", "remedy", "fix", "try"}}));
    }
  }
}

std::optional<KnownError> ErrorTable::find(const Strings& messages,
                                           std::optional<Stage> stage) const {
  for (const ErrorRow& row : rows_) {
    if (row.is_for_launches || (row.stage && row.stage != stage)) continue;
    if (auto error = apply_row(row, messages)) return error;
  }
  return std::nullopt;
}

std::optional<KnownError> ErrorTable::find_in_launch(const Strings& messages,
                                                     const LaunchContext& context) const {
  for (const ErrorRow& row : rows_) {
    if (row.stage || !row.within.find(context.frames)) continue;
    if (row.sees_other_lines && context.other_lines.empty()) continue;
    const Strings widened{
        row.sees_other_lines ? std::string(context.other_lines) + join(messages, "\n") : ""};
    if (auto error = apply_row(row, row.sees_other_lines ? widened : messages)) return error;
  }
  return std::nullopt;
}

}  // namespace archreg
