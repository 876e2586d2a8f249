#include "cli/text/sarif.hpp"

#include <nlohmann/json.hpp>

#include "cli/text/verdict_text.hpp"
#include "support/files.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

// Readers look for a path from the repository's root, which is where CI runs.
std::string uri_of(std::string path) {
  if (path == "-") return "stdin";
  for (const std::string& start : {absolute_path(".") + "/", std::string("./")}) {
    if (path.starts_with(start)) path.erase(0, start.size());
  }
  Strings parts = split(path, "/", EmptyPieces::keep);
  for (std::string& part : parts) part = url_encode(part);
  return (path.starts_with('/') ? "file://" : "") + join(parts, "/");
}

Json location_of(const Json& source) {
  // A chart's output has no file of its own, and its lines are not the template's.
  const bool has_template = source.contains("template");
  return {{"physicalLocation",
           {{"artifactLocation",
             {{"uri", uri_of(member_text(source, has_template ? "template" : "file"))}}},
            {"region", {{"startLine", has_template ? Json(1) : source["line"]}}}}},
          {"logicalLocations", Json::array({{{"name", source["name"]}}})}};
}

}  // namespace

std::string sarif_report(const CheckedModels& launches) {
  Json rules = Json::array();
  Json results = Json::array();
  Strings ids;
  for (const CheckedModel& launch : launches) {
    const Json& diagnosis = member(launch.answer, "diagnosis");
    if (launch.exit_code == 0 && diagnosis.is_null()) continue;
    const std::string id = member_text(diagnosis.is_null() ? launch.answer : diagnosis,
                                       diagnosis.is_null() ? "status" : "cause");
    if (!has(ids, id))
      rules.push_back({{"id", id}, {"shortDescription", {{"text", replace_all(id, "_", " ")}}}});
    add_once(ids, id);
    Terminal plain(-1, {});
    print_verdict(plain, launch.answer, launch.name, /*is_verbose=*/false);
    // In a message, brackets would make a link, and braces a placeholder.
    std::string text = plain.take_text();
    for (const auto& [mark, escaped] :
         {std::pair{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {"{", "{{"}, {"}", "}}"}})
      text = replace_all(std::move(text), mark, escaped);
    results.push_back({{"ruleId", id},
                       {"level", launch.exit_code == 0 ? "warning" : "error"},
                       {"message", {{"text", text}}},
                       {"locations", Json::array({location_of(member(launch.answer, "source"))})}});
  }
  const Json tool{
      {"driver", {{"name", "archreg"}, {"version", ARCHREG_VERSION}, {"rules", rules}}}};
  return json_text({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                    {"version", "2.1.0"},
                    {"runs", Json::array({{{"tool", tool}, {"results", results}}})}},
                   2) +
         "\n";
}

}  // namespace archreg
