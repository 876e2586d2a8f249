#include "inspector/engine/error_table.hpp"

#include <boost/regex.hpp>

#include "inspector/engine/manifest_section.hpp"

namespace archreg {
namespace {

struct ErrorRow {
  boost::regex pattern = boost::regex();
  std::optional<Stage> stage;
  KnownError error;  // Its texts may refer to the pattern's groups.
};

ErrorRow read_error_row(const ManifestSection& section) {
  ErrorRow row{.error = {.culprit = section.text("culprit"),
                         .summary = section.text("summary"),
                         .remedy = section.text("remedy")}};
  section.require("match");
  try {
    row.pattern.assign(section.text("match"), boost::regex::perl | boost::regex::no_mod_s);
  } catch (const boost::regex_error& error) {
    section.refuse("match", error.what());
  }
  Strings causes;
  for (const CauseRow& each : cause_table) causes.emplace_back(each.name);
  row.error.cause = cause_named(section.one_of("cause", causes)).value_or(Cause::unknown);
  if (!section.text("stage").empty()) {
    row.stage = stage_named(section.one_of("stage", {"config", "tokenizer", "build", "weights"}));
  }
  return row;
}

// Boost gives up on a pattern that backtracks without end, which is then no match.
bool search_in(const std::string& message, const boost::regex& pattern, boost::smatch& match) {
  try {
    return boost::regex_search(message, match, pattern);
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

struct ErrorTable::Rows : std::vector<ErrorRow> {};

ErrorTable::ErrorTable(std::string text, const std::string& file) {
  const YamlDocument document(std::move(text), file);
  if (!document.root().IsSequence()) {
    throw UsageError(document.place(document.root()) +
                     ": expected a list of rows, each '- match: ...'");
  }
  auto rows = std::make_shared<Rows>();
  for (const YAML::Node& node : document.root()) {
    rows->push_back(read_error_row(
        {document, node, {"match", "stage", "cause", "culprit", "summary", "remedy"}}));
  }
  rows_ = std::move(rows);
}

std::optional<KnownError> ErrorTable::find(const Strings& messages,
                                           std::optional<Stage> stage) const {
  for (const ErrorRow& row : *rows_) {
    if (row.stage && row.stage != stage) continue;
    for (const std::string& message : messages) {
      boost::smatch match;
      if (!search_in(message, row.pattern, match)) continue;
      const auto start = static_cast<std::size_t>(match.position());
      const std::size_t first = start == 0 ? 0 : message.rfind('\n', start - 1) + 1;
      const std::size_t end = message.find('\n', start + match.length());
      return KnownError{.cause = row.error.cause,
                        .culprit = match.format(row.error.culprit),
                        .summary = match.format(row.error.summary),
                        .remedy = match.format(row.error.remedy),
                        .message = message,
                        .lines = message.substr(first, end - first)};
    }
  }
  return std::nullopt;
}

}  // namespace archreg
