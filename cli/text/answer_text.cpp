#include "cli/text/answer_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "diagnosis/diagnosis_text.hpp"

namespace archreg {
namespace {

Span status_of(const Json& document) {
  const std::string status = member_text(document, "status");
  return {status, tone_of_status(status)};
}

// "vllm 0.10.2 (/opt/venv/bin/python)"
std::string source_of(const Json& result) {
  const std::string version = member_text(result, "version");
  const std::string aside = contains(version, " ") ? ", " + version : " " + version;
  return fmt::format("{}{} ({})", member_text(result, "plugin"), version.empty() ? "" : aside,
                     member_text(result, "path"));
}

void print_capabilities(Terminal& out, const Json& capabilities) {
  std::vector<Line> rows;
  for (const auto& [name, value] : capabilities.items()) {
    if (value.is_boolean()) {
      rows.push_back({name, value == true ? Span("yes", Tone::good) : Span("no", Tone::faint)});
    } else if (!value.is_null()) {
      rows.push_back({name, plain_text(value)});
    }
  }
  out.table(rows, "  ");
}

// "lora multimodal" for supports_lora and supports_multimodal.
std::string true_capabilities(const Json& result) {
  Strings names;
  for (const auto& [name, value] : member(result, "capabilities").items()) {
    if (value != true) continue;
    const bool has_prefix = starts_with_any(name, {"supports_", "is_", "has_"});
    names.push_back(replace_all(has_prefix ? name.substr(name.find('_') + 1) : name, "_model", ""));
  }
  return join(names, " ");
}

// An engine may tell dozens of its internal fields, nearly all of them false.
void print_capabilities_of(Terminal& out, const Json& result, bool is_verbose) {
  constexpr std::size_t most_in_full = 8;
  const Json& capabilities = member(result, "capabilities");
  if (is_verbose || capabilities.size() <= most_in_full)
    return print_capabilities(out, capabilities);
  const std::string names =
      replace_all(replace_all(true_capabilities(result), " ", ", "), "_", " ");
  out.line({"  ",
            names.empty() ? "no capability" : names,
            {fmt::format("  (--verbose shows all {} fields)", capabilities.size()), Tone::faint}});
}

std::string engines_and_plugins(std::size_t engines, std::size_t plugins) {
  if (engines == 0) return counted(plugins, "plugin");
  return counted(engines, "engine") + (plugins > 0 ? " and " + counted(plugins, "plugin") : "");
}

std::string some_of(const Json& names) {
  constexpr std::size_t most = 4;
  if (names.size() <= most + 1) return plain_text(names);
  return fmt::format("{} and {} more", plain_text(Json(names.begin(), names.begin() + most)),
                     names.size() - most);
}

void print_architectures(Terminal& out, const Json& answers) {
  if (answers.empty()) return;
  std::vector<Line> rows{{{"ARCHITECTURE", Tone::strong},
                          {"STATUS", Tone::strong},
                          {"FROM", Tone::strong},
                          {"NOTES", Tone::strong}}};
  for (const Json& answer : answers) {
    Strings plugins;
    std::string notes = member_text(member(answer, "diagnosis"), "cause");
    for (const Json& result : member(answer, "results")) {
      if (member(result, "status") != member(answer, "status")) continue;
      plugins.push_back(member_text(result, "plugin"));
      if (plugins.size() == 1 && member(result, "status") == "supported") {
        notes = std::string(
            trim(true_capabilities(result) + (notes.empty() ? "" : " (warning: " + notes + ")")));
      }
    }
    rows.push_back(
        {member_text(answer, "architecture"), status_of(answer), join(plugins, ", "), notes});
  }
  out.table(rows);
}

}  // namespace

void print_answer(Terminal& out, const Json& answer, bool is_verbose) {
  std::string subject = member_text(answer, "architecture");
  if (subject.empty()) subject = "The model";
  const Json& results = member(answer, "results");
  const Json& diagnosis = member(answer, "diagnosis");
  // Native plugins that do not provide it have no result, and so no line that gives the status.
  const bool is_told_by_none =
      results.empty() || (answer.value("plugins_asked", 0) > 0 &&
                          cause_of(member(results[0], "diagnosis")) == Cause::other_format);
  if (is_told_by_none) out.line({{subject, Tone::strong}, ": ", status_of(answer)});
  bool has_shown_evidence = false;
  for (const Json& result : results) {
    const char* preposition = member(result, "status") == "supported" ? " by " : " in ";
    const Span name(result.value("architecture", subject), Tone::strong);
    out.line({name, ": ", status_of(result), preposition, source_of(result)});
    if (result.contains("via")) {
      out.line({"  as ",
                {member_text(result, "resolved_as"), Tone::strong},
                ", via ",
                replace_all(member_text(result, "via"), "_", " ")});
    }
    print_capabilities_of(out, result, is_verbose);
    const Json& own = member(result, "diagnosis");
    if (own.is_null()) continue;
    if (own == diagnosis && !std::exchange(has_shown_evidence, true)) {
      print_evidence(out, own);
    } else {
      out.line(
          {"  ", {member_text(own, "cause") + ": ", Tone::faint}, member_text(own, "summary")});
    }
  }
  if (member(answer, "status") == "unsupported" && diagnosis.is_null()) {
    const std::size_t asked = answer.value("plugins_asked", 0U);
    // Here only engines have results, and those for other formats were not asked.
    const auto engines =
        std::min<std::size_t>(asked, std::ranges::count_if(results, [](const Json& result) {
                                return cause_of(member(result, "diagnosis")) != Cause::other_format;
                              }));
    out.line({asked == 1 ? fmt::format("The one {} answered, and does not provide it.",
                                       engines == 1 ? "engine" : "plugin")
                         : fmt::format("All {} answered, and none provides it.",
                                       engines_and_plugins(engines, asked - engines))});
  }
  if (const Json& near = member(answer, "suggestions"); !near.empty()) {
    out.line({"Did you mean ", {plain_text(near), Tone::strong}, "?"});
  }
  if (!diagnosis.is_null()) print_conclusion(out, diagnosis);
}

void print_plugins(Terminal& out, const Json& document) {
  std::vector<Line> rows;
  for (const Json& plugin : member(document, "plugins")) {
    rows.push_back({member_text(plugin, "id"), status_of(plugin),
                    counted(plugin.value("architecture_count", 0U), "architecture"),
                    member(member(plugin, "cache"), "hit") == true ? "cached" : "inspected",
                    member_text(plugin, "version"), member_text(plugin, "path")});
  }
  out.table(rows, "  ");
  if (rows.empty()) {
    out.line(
        {"No plugin or engine was found. Name one with --engine KIND=PATH or --plugin-dir DIR."});
  }
}

void print_failures(Terminal& out, const Json& document, Detail detail) {
  for (const Json& failure : member(document, "failures")) {
    const Json& names = member(failure, "architectures");
    const std::string cause = member_text(failure, "cause");
    std::string affected = "in " + some_of(member(failure, "plugins"));
    if (!names.empty()) {
      const bool is_need =
          cause_of(failure) == Cause::missing_module || cause_of(failure) == Cause::missing_library;
      const std::string need =
          fmt::format(" need{} {}", names.size() == 1 ? "s" : "", member_text(failure, "culprit"));
      affected = fmt::format("{}{} {}: {}", counted(names.size(), "architecture"),
                             is_need ? need : "", affected, some_of(names));
    }
    out.line();
    out.line({{cause, Tone::strong}, ", ", affected});
    if (detail == Detail::evidence) print_evidence(out, failure);
    print_conclusion(out, failure);
  }
}

void print_list(Terminal& out, const Json& list) {
  const Json& answers = member(list, "architectures");
  print_architectures(out, answers);
  const Json& plugins = member(list, "plugins");
  const auto count = [](const Json& items, const char* status) {
    return static_cast<std::size_t>(std::ranges::count_if(
        items, [&](const Json& item) { return member(item, "status") == status; }));
  };
  if (plugins.empty()) return print_plugins(out, list);
  if (!answers.empty()) out.line();
  const auto engines =
      static_cast<std::size_t>(std::ranges::count_if(plugins, [](const Json& each) {
        return !has({"native", "folder"}, member_text(each, "kind")) &&
               member(each, "status") != "skipped";
      }));
  out.line({fmt::format(
      "{} of {} supported, from {}.", count(answers, "supported"),
      counted(answers.size(), "architecture"),
      engines_and_plugins(engines, plugins.size() - count(plugins, "skipped") - engines))});
  print_failures(out, list, Detail::conclusions);
}

void print_inspection(Terminal& out, const Json& inspection) {
  out.line({{source_of(inspection), Tone::strong}, ": ", status_of(inspection)});
  for (const Json& answer : member(inspection, "architectures")) {
    out.line({member_text(answer, "architecture"), ": ", status_of(answer)});
    for (const Json& result : member(answer, "results")) {
      print_capabilities(out, member(result, "capabilities"));
    }
  }
  if (const Json& diagnosis = member(inspection, "diagnosis"); !diagnosis.is_null()) {
    print_evidence(out, diagnosis);
    print_conclusion(out, diagnosis);
  }
}

}  // namespace archreg
