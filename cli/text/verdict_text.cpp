#include "cli/text/verdict_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/text/answer_text.hpp"
#include "cli/text/memory_text.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "support/byte_size.hpp"

namespace archreg {
namespace {

std::string state_of(const Json& rehearsal, std::string_view stage) {
  return member_text(member(rehearsal, "stages"), stage);
}

Strings stages_in_state(const Json& rehearsal, const std::string& state) {
  Strings stages;
  for (const auto& [stage, own] : member(rehearsal, "stages").items()) {
    if (own == state) stages.push_back(stage);
  }
  return stages;
}

// The verdict, with the status and cause of what stands against it.
Span headline_of(const Json& holder) {
  Span headline = verdict_words(holder);
  Strings details;
  if (member(holder, "verdict") == "refused") details.push_back(member_text(holder, "status"));
  const Json& diagnosis = member(holder, "diagnosis");
  if (member(diagnosis, "severity") == "error" && cause_of(diagnosis) != Cause::not_judged)
    details.push_back(member_text(diagnosis, "cause"));
  if (!details.empty()) headline.text += " (" + join(details, ", ") + ")";
  return headline;
}

Span stage_word(const Json& rehearsal, const std::string& stage) {
  const std::string state = state_of(rehearsal, stage);
  if (state == "passed") return {"ok", Tone::good};
  if (state == "failed") return {"failed", Tone::bad};
  if (state == "skipped") return {"skipped", Tone::faint};
  if (state == "warned" && stage == "serving") return {"faulty", Tone::bad};
  const Json& counts = member(rehearsal, "parameters");
  if (state != "warned" || member(counts, "loaded") == member(counts, "total"))
    return {replace_all(state, "_", " "), Tone::doubtful};
  return {
      fmt::format("{} of {} loaded", member_text(counts, "loaded"), member_text(counts, "total")),
      Tone::doubtful};
}

// This is empty unless `--depth values` read some.
std::string values_text(const Json& holder) {
  const Json& values = member(holder, "values");
  if (member(values, "files").empty()) return "";
  const char* const outcome = values["complete"] == false ? "some were not read"
                              : values["faults"].empty()  ? "ok"
                                                          : "corrupt";
  return fmt::format("{}: read {}, {}, in {}", outcome, counted(values["tensors"], "tensor"),
                     byte_size_text(values["bytes"]), counted(values["files"].size(), "file"));
}

// `told` is what the conclusion will say anyway.
void print_stages(Terminal& out, const Json& result, const std::string& told = {}) {
  const Json& rehearsal = member(result, "rehearsal");
  Line stages;
  for (const auto& [stage, state] : member(rehearsal, "stages").items()) {
    stages.emplace_back((stages.empty() ? "  " : "   ") + stage + " ");
    stages.push_back(stage_word(rehearsal, stage));
  }
  out.line(stages);
  const Json& memory = member(rehearsal, "memory");
  const std::vector<Line> bar = memory_bar(memory);
  for (const Line& line : bar) out.line(line);
  std::vector<Line> rows;
  const auto add_row = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({{label, Tone::faint}, text});
  };
  if (bar.empty()) {
    add_row("memory", memory_text(memory));
  } else if (state_of(rehearsal, "memory") == "passed") {
    add_row("KV cache", cache_text(memory));
  }
  const Json& serving = member(rehearsal, "serving");
  if (member(serving, "serves") == "completions")
    add_row("chat", "none: this is a completion model, with no chat template");
  for (const Json& remark : member(serving, "remarks")) add_row("chat", plain_text(remark));
  // Those that follow the first stage that was not judged mostly share its reason.
  if (const Strings open = stages_in_state(rehearsal, "not_judged"); !open.empty()) {
    const std::string reason = member_text(member(rehearsal, "reasons"), open[0]);
    if (!contains(told, reason)) add_row(open[0], "not judged: " + reason);
  }
  add_row("values", values_text(result));
  add_row("unconfined", member_text(rehearsal, "why_unconfined"));
  out.table(rows, "  ");
}

// A refusal's evidence only repeats it, whereas that of a crash is what its reader came for.
bool is_told_by_summary(const Json& diagnosis) {
  const auto cause = cause_of(diagnosis);
  return (cause && row_of(*cause).section == model_section) ||
         member(diagnosis, "evidence").contains("stages_skipped");
}

// This follows the engine's name.
std::string on_devices(const Json& result) {
  const std::string devices = devices_text(member(result, "rehearsal"));
  return devices.empty() ? "" : ", " + devices;
}

void print_result(Terminal& out, const Json& result, const std::string& name) {
  const std::string version = member_text(result, "version");
  const std::string aside = contains(version, " ") ? " (" + version + ")" : " " + version;
  out.line({{name, Tone::strong},
            " on " + member_text(result, "plugin") + (version.empty() ? "" : aside) +
                on_devices(result) + ": ",
            headline_of(result)});
  const Json& rehearsal = member(result, "rehearsal");
  if (!rehearsal.is_null())
    print_stages(out, result, member_text(member(result, "diagnosis"), "summary"));
  if (const Json& diagnosis = member(result, "diagnosis"); !diagnosis.is_null()) {
    if (!is_told_by_summary(diagnosis)) print_evidence(out, diagnosis);
    // The stages already show what was not judged.
    for (const Json& warning : member(rehearsal, "warnings")) {
      if (member(warning, "summary") != member(diagnosis, "summary") &&
          cause_of(warning) != Cause::not_judged) {
        print_conclusion(out, warning);
      }
    }
    print_conclusion(out, diagnosis);
  }
}

// With several engines, the last line has the answer as a whole.
void print_overall(Terminal& out, const Json& answer) {
  Strings starting;
  Strings deciding;
  std::size_t count = 0;
  for (const Json& result : member(answer, "results")) {
    if (!is_asked(result)) continue;
    ++count;
    if (member(result, "verdict") == "starts") starting.push_back(member_text(result, "plugin"));
    if (member(result, "verdict") == member(answer, "verdict"))
      deciding.push_back(member_text(result, "plugin"));
  }
  if (count < 2 || !answer.contains("verdict") || answer["verdict"] == "starts") return;
  out.line();
  out.line({"Verdict: ", verdict_words(answer),
            deciding.empty() ? "." : " on " + join(deciding, " and ") + ".",
            starting.empty() ? ""
                             : fmt::format(" It would start on {}; choose one with --plugin.",
                                           join(starting, " and "))});
}

void print_model(Terminal& out, const Json& answer) {
  const Json& model = member(answer, "model");
  std::vector<Line> rows;
  for (const char* key : {"path", "commit", "format", "architectures", "model_type"}) {
    const std::string text = member_text(model, key);
    if (!text.empty()) rows.push_back({{key, Tone::faint}, text});
  }
  if (const std::string values = values_text(answer); !values.empty())
    rows.push_back({{"values", Tone::faint}, values});
  for (const Json& note : member(model, "notes")) {
    rows.push_back({{"note", Tone::doubtful}, plain_text(note)});
  }
  out.table(rows);
  if (!rows.empty()) out.line();
}

void print_by_architecture(Terminal& out, const Json& answer, bool is_verbose) {
  print_model(out, answer);
  for (const Json& result : member(answer, "results")) {
    if (!result.contains("rehearsal")) continue;
    out.line({"Rehearsed on " + member_text(result, "plugin") + on_devices(result) + ":"});
    print_stages(out, result);
    out.line();
  }
  print_answer(out, answer, is_verbose);
  for (const Json& fault : member(member(answer, "values"), "faults")) {
    if (member(fault, "summary") != member(member(answer, "diagnosis"), "summary"))
      print_conclusion(out, fault);
  }
}

}  // namespace

bool is_asked(const Json& result) {
  return cause_of(member(result, "diagnosis")) != Cause::other_format;
}

Span verdict_words(const Json& holder) {
  const std::string verdict = member_text(holder, "verdict");
  const std::string status = member_text(holder, "status");
  if (verdict == "refused") return {"will not start", Tone::bad};
  if (verdict == "serves_wrongly") {
    const Json& evidence = member(member(holder, "diagnosis"), "evidence");
    const bool is_noise = !evidence.contains("request") && !evidence.contains("ignored_tensors");
    return {is_noise ? "will start, but serve noise" : "will start, but serve wrongly", Tone::bad};
  }
  if (verdict == "not_judged") return {"not judged", Tone::doubtful};
  if (status != "supported") return {status, tone_of_status(status)};
  if (!member(holder, "allowed").empty())
    return {"passes, with --allow " + replace_all(member_text(holder, "allowed"), " ", ""),
            Tone::doubtful};
  if (cause_of(member(holder, "diagnosis")) == Cause::too_large)
    return {"loads, but may not fit", Tone::doubtful};
  if (verdict == "starts") return {"will start", Tone::good};
  return {holder.contains("rehearsal") ? "supported, as far as a config can show" : "supported",
          Tone::good};
}

bool is_told_under_name(const Json& answer, bool is_verbose) {
  const Json& results = member(answer, "results");
  const auto was_rehearsed = [](const Json& result) { return result.contains("rehearsal"); };
  return !is_verbose && std::ranges::any_of(results, was_rehearsed);
}

void print_verdict(Terminal& out, const Json& answer, const std::string& name, bool is_verbose) {
  if (answer.contains("error")) {
    return out.line({{name, Tone::strong}, ": ", member_text(answer, "error")});
  }
  const std::string title = name == "-" ? "The config" : name;
  if (!is_told_under_name(answer, is_verbose)) {
    if (answer.contains("verdict")) out.line({{title, Tone::strong}, ": ", headline_of(answer)});
    if (answer.contains("source") && member(answer, "results").empty() &&
        cause_of(member(answer, "diagnosis")) == Cause::not_judged)
      return print_conclusion(out, answer["diagnosis"]);
    print_by_architecture(out, answer, is_verbose);
    return print_overall(out, answer);
  }
  bool is_first = true;
  for (const Json& result : member(answer, "results")) {
    if (!is_asked(result)) continue;
    if (!std::exchange(is_first, false)) out.line();
    print_result(out, result, title);
    if (member(result, "status") == "unsupported" && member(result, "diagnosis").is_null())
      out.line({"It does not have the architecture " + member_text(answer, "architecture") + "."});
  }
  if (const Json& near = member(answer, "suggestions"); !near.empty()) {
    out.line({"Did you mean ", {plain_text(near), Tone::strong}, "?"});
  }
  print_overall(out, answer);
}

}  // namespace archreg
