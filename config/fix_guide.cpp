#include "config/fix_guide.hpp"

#include "config/manifest_section.hpp"

namespace archreg {
namespace {

using GuideRows = std::vector<std::pair<std::string, Strings>>;

// A mapping whose keys are the author's own, in the file's order.
GuideRows rows_under(const YamlDocument& document, const ManifestSection& top,
                     const std::string& key) {
  const YAML::Node node = document.root()[key];
  if (!node || node.IsNull()) return {};
  if (!node.IsMap()) top.refuse(key, "expected lines of KEY: VALUE");
  Strings names;
  for (const auto& entry : node) names.push_back(entry.first.Scalar());
  const ManifestSection section(document, node, names);
  GuideRows rows;
  for (const std::string& name : names) rows.emplace_back(name, section.texts(name));
  return rows;
}

std::vector<Strings> lists_of_flags(const YamlDocument& document, const ManifestSection& top,
                                    const std::string& key) {
  std::vector<Strings> lists;
  const YAML::Node node = document.root()[key];
  if (node && !node.IsSequence()) top.refuse(key, "expected a list of lists of flags");
  for (const YAML::Node& item : node) {
    if (!item.IsSequence() || item.size() == 0)
      top.refuse(key, "expected a list of lists of flags");
    Strings& names = lists.emplace_back();
    for (const YAML::Node& name : item)
      names.push_back(YamlDocument::scalar(name, document.place(name) + ": " + key));
  }
  return lists;
}

}  // namespace

FixGuide parse_fix_guide(std::string text, const std::string& file) {
  const YamlDocument document(std::move(text), file);
  const ManifestSection top(document, document.root(),
                            {"command", "context", "shared_context", "concurrency",
                             "usual_concurrency", "splits", "device_list", "aliases", "fit_adds",
                             "fit_may_change", "renamed", "synonyms", "never", "kept", "costs"});
  FixGuide guide{.command = top.names("command"),
                 .context = top.names("context"),
                 .concurrency = top.names("concurrency"),
                 .splits = lists_of_flags(document, top, "splits"),
                 .device_list = top.names("device_list"),
                 .aliases = lists_of_flags(document, top, "aliases"),
                 .has_shared_context = top.flag("shared_context"),
                 .fit_adds = top.texts("fit_adds"),
                 .fit_may_change = top.names("fit_may_change"),
                 .never = top.texts("never"),
                 .kept = top.names("kept")};
  if (guide.command.empty()) top.refuse("command", "the words that start the engine are needed");
  if (!guide.splits.empty() && !guide.device_list.empty())
    top.refuse("device_list", "give either this or splits");
  if (const std::string usual = top.text("usual_concurrency"); !usual.empty()) {
    const auto count = parse_number<unsigned>(usual);
    if (!count) top.refuse("usual_concurrency", "expected a whole number");
    guide.usual_concurrency = *count;
  }
  for (auto& [flag, changes] : rows_under(document, top, "renamed"))
    guide.renamed[flag] = std::move(changes);
  for (auto& [value, others] : rows_under(document, top, "synonyms"))
    guide.synonyms[lower_case(value)] = std::move(others);
  for (const auto& [pattern, sentences] : rows_under(document, top, "costs"))
    guide.costs.emplace_back(pattern, join(sentences, " "));
  return guide;
}

FixGuide read_fix_guide(const std::string& file) {
  return parse_fix_guide(YamlDocument::read_text(file, "guide to fixes"), file);
}

}  // namespace archreg
