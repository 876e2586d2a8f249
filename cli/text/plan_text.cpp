#include "cli/text/plan_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "diagnosis/diagnosis_text.hpp"
#include "support/byte_size.hpp"
#include "support/shell_line.hpp"

namespace archreg {
namespace {

using Plans = std::vector<Json>;

// Plans whose `key` is the same stand together, in the order of the first of each.
template <typename Key>
std::vector<Plans> grouped_by(const Plans& plans, Key key) {
  std::vector<Plans> groups;
  for (const Json& plan : plans) {
    const auto group =
        std::ranges::find(groups, key(plan), [&](const Plans& each) { return key(each[0]); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(plan);
  }
  return groups;
}

std::string tokens_text(const Json& count) { return count.is_number() ? with_commas(count) : "-"; }

Line plan_row(const Json& plan) {
  if (!plan.contains("command")) {
    const Json& diagnosis = member(plan, "diagnosis");
    const bool is_open =
        row_of(cause_of(diagnosis).value_or(Cause::unknown)).status == Status::undetermined;
    return {member_text(plan, "device"),
            is_open ? Span("?", Tone::doubtful) : Span("none", Tone::bad),
            "-",
            "-",
            "-",
            {member_text(diagnosis, "cause"), Tone::faint}};
  }
  Strings words;
  for (const Json& word : plan["arguments"]) words.push_back(shell_word(word));
  const Json& weights = member(plan["memory"], "weights_bytes");
  return {member_text(plan, "device"),
          {member_text(plan, "devices"), Tone::good},
          weights.is_number() ? byte_size_text(weights) : "-",
          tokens_text(plan["context_length"]),
          tokens_text(plan["kv_tokens"]),
          words.empty() ? "-" : join(words, " ")};
}

void print_group(Terminal& out, const Plans& group) {
  const Json& first = group[0];
  Strings devices;
  for (const Json& plan : group) {
    const std::string count = member_text(plan, "devices");
    devices.push_back((count.empty() ? "" : count + " x ") + member_text(plan, "device"));
  }
  out.line();
  if (!first.contains("command")) {
    out.line({{join(devices, ", ") + ":", Tone::strong}});
    return print_conclusion(out, member(first, "diagnosis"));
  }
  out.line({{"On " + join(devices, " or ") + ":", Tone::strong}});
  out.line({"  " + pasteable_line(first["command"])});
  Strings remarks;
  for (const Json& plan : group) {
    for (const char* key : {"costs", "notes"}) {
      for (const Json& each : plan[key]) add_once(remarks, each);
    }
  }
  if (const std::string secrets = member_text(first, "secret_variables"); !secrets.empty())
    remarks.push_back(fmt::format("Set {} first.", secrets));
  for (const std::string& remark : remarks) out.line({{"  " + remark, Tone::faint}});
}

}  // namespace

void print_plans(Terminal& out, const Json& answer, const std::string& name) {
  const Json& all = member(answer, "plans");
  const auto engines = grouped_by(Plans(all.begin(), all.end()),
                                  [](const Json& plan) { return member_text(plan, "plugin"); });
  for (const Plans& plans : engines) {
    if (&plans != engines.data()) out.line();
    const std::string engine = member_text(plans[0], "plugin");
    out.line({{name == "-" ? "The config" : name, Tone::strong},
              engine.empty() ? "" : " on " + engine,
              fmt::format(", for {} at once:", counted(answer["concurrency"], "full request"))});
    std::vector<Line> rows(1);
    for (const char* heading :
         {"DEVICE", "COUNT", "WEIGHTS EACH", "CONTEXT", "KV TOKENS", "ARGUMENTS"})
      rows[0].emplace_back(heading, Tone::faint);
    std::ranges::transform(plans, std::back_inserter(rows), plan_row);
    out.table(rows, "  ");
    const auto gist = [](const Json& plan) {
      return member_text(plan, "command") + member_text(member(plan, "diagnosis"), "summary");
    };
    for (const Plans& group : grouped_by(plans, gist)) print_group(out, group);
    const auto starting =
        std::ranges::find_if(plans, [](const Json& plan) { return plan.contains("command"); });
    if (starting == plans.end()) continue;
    const std::string allowed = member_text(*starting, "allowed");
    out.line();
    out.line({"Each plan was rehearsed, and starts" +
              (allowed.empty() ? "." : ", with --allow " + replace_all(allowed, " ", "") + ".")});
  }
}

}  // namespace archreg
