#include <fmt/format.h>

#include "cli/text/verdict_text.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "support/byte_size.hpp"

namespace archreg {
namespace {

// `holder` is a result, or an answer that has none.
Span cell_for(const Json& holder) {
  Span cell = verdict_words(holder);
  const Json& diagnosis = member(holder, "diagnosis");
  if (member(diagnosis, "severity") == "error" && cause_of(diagnosis) != Cause::not_judged)
    cell.text += ": " + member_text(diagnosis, "cause");
  return cell;
}

// The table has a column for what does not fit.
bool needs_explaining(const CheckedModel& model, bool has_fit_column) {
  const auto is_unexplained = [&](const Json& holder) {
    const auto cause = cause_of(member(holder, "diagnosis"));
    if (member(holder, "diagnosis").contains("fix")) return true;
    if (cause == Cause::too_large && has_fit_column && model.answer.contains("fits")) return false;
    return is_asked(holder) && (cell_for(holder).tone != Tone::good || cause);
  };
  return model.is_error() || is_unexplained(model.answer) ||
         std::ranges::any_of(member(model.answer, "results"), is_unexplained);
}

Line row_for(const CheckedModel& model, const Strings& engines, bool has_fit_column) {
  Line row{model.name};
  if (model.answer.contains("source")) {
    const Json& source = model.answer["source"];
    row = {model.name.substr(0, model.name.find(": ")), member_text(source, "name"),
           member_text(member(model.answer, "launch"), "model")};
  }
  if (has_fit_column) {
    const Json& size = member(member(model.answer, "model"), "size_bytes");
    const Json& fits = member(model.answer, "fits");
    row.emplace_back(size.is_number() ? byte_size_text(size) : "");
    row.push_back(fits == true    ? Span("yes", Tone::good)
                  : fits == false ? Span("no", Tone::bad)
                                  : Span(size.is_number() ? "not known" : ""));
  }
  const Json& results = member(model.answer, "results");
  if (std::ranges::none_of(results, is_asked)) {
    row.push_back(model.is_error() ? Span("not checked", Tone::bad) : cell_for(model.answer));
    return row;
  }
  for (const std::string& engine : engines) {
    const auto result = std::ranges::find_if(
        results, [&](const Json& each) { return member(each, "plugin") == engine; });
    row.push_back(result != results.end() && is_asked(*result) ? cell_for(*result)
                                                               : Span("-", Tone::faint));
  }
  return row;
}

bool are_launches(const CheckedModels& models) {
  return !models.empty() && models[0].answer.contains("source");
}

std::string tally_of(const CheckedModels& models) {
  const auto word_for = [](const CheckedModel& each) {
    if (each.is_error()) return std::string("not checked");
    const Json& answer = each.answer;
    return replace_all(member_text(answer, answer.contains("verdict") ? "verdict" : "status"), "_",
                       " ");
  };
  Strings counts;
  for (const std::string word : {"starts", "refused", "serves wrongly", "not judged", "supported",
                                 "unsupported", "failed", "undetermined", "not checked"}) {
    const auto count = std::ranges::count(models, word, word_for);
    // The verbs agree with their count.
    const std::string shown =
        count == 1 ? word : replace_all(replace_all(word, "starts", "start"), "serves", "serve");
    if (count > 0) counts.push_back(fmt::format("{} {}", count, shown));
  }
  const std::string total = !are_launches(models) ? counted(models.size(), "model")
                            : models.size() == 1  ? "1 launch"
                                                  : fmt::format("{} launches", models.size());
  return fmt::format("{}: {}.", total, join(counts, ", "));
}

}  // namespace

void print_verdicts(Terminal& out, const CheckedModels& models, bool is_verbose) {
  const bool has_fit_column = std::ranges::any_of(
      models, [](const CheckedModel& each) { return each.answer.contains("fits"); });
  Strings engines;
  Strings devices;
  for (const CheckedModel& model : models) {
    for (const Json& result : member(model.answer, "results")) {
      if (is_asked(result)) add_once(engines, member_text(result, "plugin"));
      if (member(result, "rehearsal").contains("device"))
        add_once(devices, member_text(result["rehearsal"], "device"));
    }
    if (!is_verbose && !needs_explaining(model, has_fit_column)) continue;
    if (!model.is_error() && !model.answer.contains("verdict") &&
        !is_told_under_name(model.answer, is_verbose))
      out.line({{model.name + ":", Tone::strong}});
    print_verdict(out, model.answer, model.name, is_verbose);
    out.line();
  }
  std::ranges::sort(engines);
  std::vector<Line> rows{{{"MODEL", Tone::faint}}};
  if (are_launches(models))
    rows[0].insert(rows[0].begin(), {{"LINE", Tone::faint}, {"NAME", Tone::faint}});
  if (has_fit_column) rows[0].insert(rows[0].end(), {{"SIZE", Tone::faint}, {"FITS", Tone::faint}});
  for (const std::string& engine : engines.empty() ? Strings{"VERDICT"} : engines)
    rows[0].emplace_back(engine, Tone::faint);
  for (const CheckedModel& model : models) rows.push_back(row_for(model, engines, has_fit_column));
  out.table(rows);
  out.line({tally_of(models) +
            (devices.empty() ? "" : " The GPU was taken to be " + join(devices, " and ") + ".")});
}

}  // namespace archreg
