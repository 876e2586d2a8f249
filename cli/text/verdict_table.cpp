#include <fmt/format.h>

#include "cli/text/verdict_text.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "support/byte_size.hpp"

namespace archreg {
namespace {

bool is_asked(const Json& result) {
  return cause_of(member(result, "diagnosis")) != Cause::other_format;
}

// `holder` is a result, or a verdict that has none.
Span cell_for(const Json& holder) {
  const std::string status = member_text(holder, "status");
  const Json& diagnosis = member(holder, "diagnosis");
  const std::string cause = member_text(diagnosis, "cause");
  if (status != "supported") {
    return {cause.empty() ? status : status + ": " + cause,
            status == "undetermined" ? Tone::doubtful : Tone::bad};
  }
  const Json& stages = member(member(holder, "rehearsal"), "stages");
  if (member(stages, "weights") == "warned") return {"serves noise", Tone::doubtful};
  if (cause_of(diagnosis) == Cause::too_large) return {"may not fit", Tone::doubtful};
  if (std::ranges::count(stages, "not_judged") > 0)
    return {"supported, partly judged", Tone::doubtful};
  if (stages.is_null()) return {"supported", Tone::good};
  if (member(stages, "weights") == "skipped") return {"supported, without weights", Tone::good};
  return {std::ranges::count(stages, "skipped") > 0 ? "supported, as far as its files go"
                                                    : "will start",
          Tone::good};
}

// The table has a column for what does not fit, and one line says what GPU was assumed.
bool needs_explaining(const CheckedModel& model, bool has_fit_column) {
  const auto is_unexplained = [&](const Json& holder) {
    const auto cause = cause_of(member(holder, "diagnosis"));
    if (cause == Cause::too_large && has_fit_column && model.verdict.contains("fits")) return false;
    return is_asked(holder) &&
           (cell_for(holder).tone != Tone::good || (cause && cause != Cause::no_device));
  };
  return model.is_error() || is_unexplained(model.verdict) ||
         std::ranges::any_of(member(model.verdict, "results"), is_unexplained);
}

Line row_for(const CheckedModel& model, const Strings& engines, bool has_fit_column) {
  Line row{model.name};
  if (has_fit_column) {
    const Json& size = member(member(model.verdict, "model"), "size_bytes");
    const Json& fits = member(model.verdict, "fits");
    row.emplace_back(size.is_number() ? byte_size_text(size) : "");
    row.push_back(fits == true    ? Span("yes", Tone::good)
                  : fits == false ? Span("no", Tone::bad)
                                  : Span(size.is_number() ? "not known" : ""));
  }
  const Json& results = member(model.verdict, "results");
  if (std::ranges::none_of(results, is_asked)) {
    row.push_back(model.is_error() ? Span("not checked", Tone::bad) : cell_for(model.verdict));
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

std::string tally_of(const CheckedModels& models) {
  Strings counts;
  for (const std::string status : {"supported", "unsupported", "failed", "undetermined", ""}) {
    const auto count = std::ranges::count(models, status, [](const CheckedModel& each) {
      return member_text(each.verdict, "status");
    });
    if (count > 0)
      counts.push_back(fmt::format("{} {}", count, status.empty() ? "not checked" : status));
  }
  return fmt::format("{}: {}.", counted(models.size(), "model"), join(counts, ", "));
}

}  // namespace

void print_verdicts(Terminal& out, const CheckedModels& models, bool is_verbose) {
  const bool has_fit_column = std::ranges::any_of(
      models, [](const CheckedModel& each) { return each.verdict.contains("fits"); });
  Strings engines;
  Strings devices;
  for (const CheckedModel& model : models) {
    for (const Json& result : member(model.verdict, "results")) {
      if (is_asked(result)) add_once(engines, member_text(result, "plugin"));
      if (member(result, "rehearsal").contains("device"))
        add_once(devices, member_text(result["rehearsal"], "device"));
    }
    if (!is_verbose && !needs_explaining(model, has_fit_column)) continue;
    if (!model.is_error() && !is_told_under_name(model.verdict, is_verbose))
      out.line({{model.name + ":", Tone::strong}});
    print_verdict(out, model.verdict, model.name, is_verbose);
    out.line();
  }
  std::ranges::sort(engines);
  std::vector<Line> rows{{{"MODEL", Tone::faint}}};
  if (has_fit_column) rows[0].insert(rows[0].end(), {{"SIZE", Tone::faint}, {"FITS", Tone::faint}});
  for (const std::string& engine : engines.empty() ? Strings{"VERDICT"} : engines)
    rows[0].emplace_back(engine, Tone::faint);
  for (const CheckedModel& model : models) rows.push_back(row_for(model, engines, has_fit_column));
  out.table(rows);
  out.line({tally_of(models) +
            (devices.empty() ? "" : " The GPU was taken to be " + join(devices, " and ") + ".")});
}

}  // namespace archreg
