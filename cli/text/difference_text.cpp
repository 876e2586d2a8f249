#include "cli/text/difference_text.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace archreg {
namespace {

std::string version_text(const Json& version) {
  if (version.is_null()) return "absent";
  return version == "" ? "present" : plain_text(version);
}

std::string words_for(const std::string& change) {
  return replace_all(replace_all(replace_all(change, "capability_", ""), "mended", "fixed"), "_",
                     " ");
}

std::string detail_of(const Json& change) {
  if (change.contains("summary")) {
    return (change.contains("cause") ? member_text(change, "cause") + ": " : "") +
           member_text(change, "summary");
  }
  if (!change.contains("capability")) return member_text(change, "cause");
  const auto value = [&](const char* key) {
    return change[key].is_null() ? "not reported" : json_text(change[key]);
  };
  return fmt::format("{}: {} -> {}", member_text(change, "capability"), value("old"), value("new"));
}

// A new engine version may change one field of hundreds of architectures: that is one row.
std::vector<Line> rows_for(const Json& changes, bool losses) {
  constexpr std::size_t most_alike = 5;
  std::map<Strings, Strings> groups;
  for (const Json& change : changes) {
    if (change["is_loss"] != losses || change.contains("model")) continue;
    groups[{member_text(change, "change"), member_text(change, "plugin"), detail_of(change)}]
        .push_back(member_text(change, "architecture"));
  }
  std::vector<Line> rows;
  for (const Json& change : changes) {
    if (change["is_loss"] != losses || !change.contains("model")) continue;
    const Tone tone = losses                               ? Tone::bad
                      : change["change"] == "model_mended" ? Tone::good
                                                           : Tone::doubtful;
    rows.push_back({{words_for(member_text(change, "change")), tone},
                    member_text(change, "plugin"),
                    member_text(change, "model"),
                    detail_of(change)});
  }
  for (auto& [key, names] : groups) {
    if (key[0] == "capability_changed" && names.size() > most_alike) {
      names = {counted(names.size(), "architecture")};
    }
    const Span kind(words_for(key[0]), losses ? Tone::bad : Tone::good);
    for (const std::string& name : names) rows.push_back({kind, key[1], name, key[2]});
  }
  return rows;
}

}  // namespace

void print_difference(Terminal& out, const Json& difference) {
  for (const Json& plugin : difference["plugins"]) {
    out.line({{member_text(plugin, "plugin"), Tone::strong},
              fmt::format(": {} -> {}", version_text(plugin["old_version"]),
                          version_text(plugin["new_version"]))});
  }
  const Json& changes = difference["changes"];
  const std::vector<Line> losses = rows_for(changes, true);
  std::vector<Line> rows = losses;
  std::ranges::move(rows_for(changes, false), std::back_inserter(rows));
  out.table(rows, "  ");
  if (changes.empty()) return out.line({"No change in what is supported."});
  const std::string total = counted(changes.size(), "change");
  const bool is_whole = std::ranges::none_of(changes, [](const Json& change) {
    return has({"model_not_checked", "model_not_judged"}, member_text(change, "change"));
  });
  if (losses.empty()) {
    return out.line(
        {total + (is_whole ? ", and nothing is lost." : ", and not every model was judged.")});
  }
  out.line({total + ", of which ",
            {fmt::format("{} {}", losses.size(), losses.size() == 1 ? "is a loss" : "are losses"),
             Tone::bad},
            "."});
}

}  // namespace archreg
