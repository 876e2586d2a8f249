#include "cli/text/verdict_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/text/answer_text.hpp"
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

// Otherwise the answer still rests on the architecture's name.
bool has_judged_model(const Json& result) {
  const Json& rehearsal = member(result, "rehearsal");
  return state_of(rehearsal, "build") == "passed" || !stages_in_state(rehearsal, "failed").empty();
}

Span headline_of(const Json& result) {
  const Json& rehearsal = member(result, "rehearsal");
  const Json& diagnosis = member(result, "diagnosis");
  const std::string status = member_text(result, "status");
  if (status != "supported") {
    const std::string cause = member_text(diagnosis, "cause");
    return {
        fmt::format("{} ({}{}{})", status == "undetermined" ? "may not start" : "will not start",
                    status, cause.empty() ? "" : ", ", cause),
        tone_of_status(status)};
  }
  if (state_of(rehearsal, "weights") == "warned")
    return {"will start, but serve noise", Tone::doubtful};
  if (cause_of(diagnosis) == Cause::too_large) return {"loads, but may not fit", Tone::doubtful};
  if (!stages_in_state(rehearsal, "not_judged").empty()) {
    return {"supported, as far as it was judged", Tone::doubtful};
  }
  if (!stages_in_state(rehearsal, "skipped").empty()) {
    return {"supported, as far as its files go", Tone::good};
  }
  return {"will start", Tone::good};
}

Span stage_word(const Json& rehearsal, const std::string& stage) {
  const std::string state = state_of(rehearsal, stage);
  if (state == "passed") return {"ok", Tone::good};
  if (state == "failed") return {"failed", Tone::bad};
  if (state == "skipped") return {"skipped", Tone::faint};
  const Json& counts = member(rehearsal, "parameters");
  if (state != "warned" || counts.is_null()) return {replace_all(state, "_", " "), Tone::doubtful};
  return {
      fmt::format("{} of {} loaded", member_text(counts, "loaded"), member_text(counts, "total")),
      Tone::doubtful};
}

std::string memory_line(const Json& memory) {
  if (!memory.contains("weights_bytes")) return "";
  const auto figure = [&](const char* name) { return memory.value(name, std::uint64_t{0}); };
  std::string line = byte_size_text(figure("weights_bytes")) + " of weights";
  if (figure("kv_bytes") > 0 && figure("context_length") > 0) {
    line += fmt::format(", and {} of KV cache for {} tokens", byte_size_text(figure("kv_bytes")),
                        with_commas(figure("context_length")));
  }
  if (figure("devices") > 1) line += fmt::format(", on each of {} devices", figure("devices"));
  return line;
}

void print_stages(Terminal& out, const Json& rehearsal) {
  Line stages;
  for (const auto& [stage, state] : member(rehearsal, "stages").items()) {
    stages.emplace_back((stages.empty() ? "  " : "   ") + stage + " ");
    stages.push_back(stage_word(rehearsal, stage));
  }
  out.line(stages);
  std::vector<Line> rows;
  const auto add_row = [&](const std::string& label, const std::string& text) {
    if (!text.empty()) rows.push_back({{label, Tone::faint}, text});
  };
  add_row("memory", memory_line(member(rehearsal, "memory")));
  add_row("device", member_text(rehearsal, "device"));
  // Those that follow the first stage that was not judged mostly share its reason.
  if (const Strings open = stages_in_state(rehearsal, "not_judged"); !open.empty()) {
    add_row(open[0], "not judged: " + member_text(member(rehearsal, "reasons"), open[0]));
  }
  add_row("unconfined", member_text(rehearsal, "why_unconfined"));
  out.table(rows, "  ");
}

// A refusal's evidence only repeats it, whereas that of a crash is what its reader came for.
bool is_told_by_summary(const Json& diagnosis) {
  const auto cause = cause_of(diagnosis);
  return cause && row_of(*cause).section == model_section;
}

void print_result(Terminal& out, const Json& result, const std::string& name) {
  const std::string version = member_text(result, "version");
  const std::string aside = contains(version, " ") ? " (" + version + ")" : " " + version;
  out.line({{name, Tone::strong},
            " on " + member_text(result, "plugin") + (version.empty() ? "" : aside) + ": ",
            headline_of(result)});
  const Json& rehearsal = member(result, "rehearsal");
  if (!rehearsal.is_null()) print_stages(out, rehearsal);
  if (const Json& diagnosis = member(result, "diagnosis"); !diagnosis.is_null()) {
    if (!is_told_by_summary(diagnosis)) print_evidence(out, diagnosis);
    print_conclusion(out, diagnosis);
    for (const Json& warning : member(rehearsal, "warnings")) {
      if (warning != diagnosis) print_conclusion(out, warning);
    }
  }
}

void print_absent_files(Terminal& out, const Json& result) {
  if (member(result, "status") != "supported") return;
  Strings needs;
  const Json& rehearsal = member(result, "rehearsal");
  if (state_of(rehearsal, "tokenizer") == "skipped") needs.emplace_back("a tokenizer");
  if (state_of(rehearsal, "weights") == "skipped") needs.emplace_back("weights");
  if (!needs.empty()) out.line({"A launch also needs " + join(needs, " and ") + "."});
}

void print_model(Terminal& out, const Json& model) {
  std::vector<Line> rows;
  for (const char* key : {"path", "commit", "format", "architectures", "model_type"}) {
    const std::string text = member_text(model, key);
    if (!text.empty()) rows.push_back({{key, Tone::faint}, text});
  }
  for (const Json& note : member(model, "notes")) {
    rows.push_back({{"note", Tone::doubtful}, plain_text(note)});
  }
  out.table(rows);
  if (!rows.empty()) out.line();
}

void print_by_architecture(Terminal& out, const Json& verdict, bool is_verbose) {
  print_model(out, member(verdict, "model"));
  for (const Json& result : member(verdict, "results")) {
    if (!result.contains("rehearsal")) continue;
    out.line({"Rehearsed on " + member_text(result, "plugin") + ":"});
    print_stages(out, member(result, "rehearsal"));
    out.line();
  }
  print_answer(out, verdict, is_verbose);
}

}  // namespace

bool is_told_under_name(const Json& verdict, bool is_verbose) {
  return !is_verbose && std::ranges::any_of(member(verdict, "results"), has_judged_model);
}

void print_verdict(Terminal& out, const Json& verdict, const std::string& name, bool is_verbose) {
  if (verdict.contains("error")) {
    return out.line({{name, Tone::strong}, ": ", member_text(verdict, "error")});
  }
  const Json& results = member(verdict, "results");
  if (!is_told_under_name(verdict, is_verbose)) {
    print_by_architecture(out, verdict, is_verbose);
  } else {
    bool is_first = true;
    for (const Json& result : results) {
      if (cause_of(member(result, "diagnosis")) == Cause::other_format) continue;
      if (!std::exchange(is_first, false)) out.line();
      print_result(out, result, name == "-" ? "The config" : name);
      if (member(result, "status") == "unsupported" && member(result, "diagnosis").is_null()) {
        out.line(
            {"It does not have the architecture " + member_text(verdict, "architecture") + "."});
      }
    }
    if (const Json& near = member(verdict, "suggestions"); !near.empty()) {
      out.line({"Did you mean ", {plain_text(near), Tone::strong}, "?"});
    }
  }
  if (!results.empty()) print_absent_files(out, results[0]);
}

}  // namespace archreg
