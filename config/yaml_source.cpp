#include "config/yaml_source.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>

#include "support/error.hpp"

namespace archreg {
namespace {

std::string nearest_key(const std::string& key) {
  std::string_view nearest;
  std::size_t least = std::string::npos;
  for (const Option& option : options()) {
    const std::size_t distance = edit_distance(lower_case(key.substr(0, 64)), option.key);
    if (distance < least) std::tie(nearest, least) = std::pair(option.key, distance);
  }
  return std::string(nearest);
}

// Notes where a document with any content starts. YAML::LoadAll would do, but it never returns
// on some malformed input.
struct ContentFinder : YAML::EventHandler {
  std::optional<int> line;

  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    if (!line) line = mark.line + 1;
  }
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}
};

class Reader {
 public:
  Reader(std::string name, std::string base_folder)
      : name_(std::move(name)), base_folder_(std::move(base_folder)) {}

  Layer read(const std::string& text) const {
    const YAML::Node root = YAML::Load(text);
    refuse_later_documents(text);
    if (root.IsNull()) return {};
    if (!root.IsMap()) throw UsageError(place(root) + ": expected lines of the form 'key: value'");
    Layer layer;
    for (const auto& entry : root) {
      const std::string key = entry.first.IsScalar() ? entry.first.Scalar() : "";
      const Option* option = find_option(key);
      if (option == nullptr) {
        throw UsageError(fmt::format("{}: unknown key '{}'; did you mean '{}'?", place(entry.first),
                                     key.substr(0, 64), nearest_key(key)));
      }
      const std::string origin = place(entry.first) + ": " + key;
      if (layer.contains(key)) throw UsageError(origin + " is set twice; keep one");
      layer[key] = {origin, values(*option, entry.second, origin)};
    }
    return layer;
  }

 private:
  std::string place(const YAML::Node& node) const {
    return fmt::format("{}:{}", name_, node.Mark().line + 1);
  }

  void refuse_later_documents(const std::string& text) const {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    ContentFinder first;
    ContentFinder later;
    parser.HandleNextDocument(first);
    for (int count = 0; parser.HandleNextDocument(later); ++count) {
      if (later.line) {
        throw UsageError(fmt::format("{}:{}: a second YAML document starts; remove the '---'",
                                     name_, *later.line));
      }
      if (count == 16) throw UsageError(name_ + ": not valid YAML: stray punctuation");
    }
  }

  static std::string scalar(const YAML::Node& node, const std::string& origin) {
    if (!node || node.IsNull()) {
      throw UsageError(origin + ": has no value (a lone ~ is YAML's null; write \"~\" for home)");
    }
    if (!node.IsScalar()) throw UsageError(origin + ": expected one value, not a list or mapping");
    if (node.Scalar().find('\0') != std::string::npos) throw UsageError(origin + ": holds a NUL");
    return node.Scalar();
  }

  RawValue raw(std::string text, const std::string& origin) const {
    return {.text = std::move(text), .origin = origin, .base_folder = base_folder_};
  }

  // {kind, path, id} for an engine, {path, id} for a plugin file.
  RawValue source(const YAML::Node& node, bool is_engine, const std::string& origin) const {
    const Strings fields = is_engine ? Strings{"kind", "path", "id"} : Strings{"path", "id"};
    for (const auto& entry : node) {
      const std::string field = scalar(entry.first, origin);
      if (!has(fields, field)) {
        throw UsageError(fmt::format("{}: unknown key '{}'; the keys here are {}",
                                     place(entry.first), field, join(fields, ", ")));
      }
    }
    RawValue value = raw(scalar(node["path"], origin + ": path"), origin);
    if (is_engine) value.text = scalar(node["kind"], origin + ": kind") + "=" + value.text;
    if (node["id"]) value.id = scalar(node["id"], origin + ": id");
    return value;
  }

  void add_item(const Option& option, const YAML::Node& node, const std::string& origin,
                std::vector<RawValue>& items) const {
    const bool is_engine = option.key == "engines";
    const bool is_source = node.IsMap() && (option.key == "plugin_files" ||
                                            (is_engine && (node["kind"] || node["path"])));
    if (is_source) {
      items.push_back(source(node, is_engine, origin));
    } else if (node.IsMap() && contains(option.value_name, "=")) {
      for (const auto& entry : node) {
        const std::string at = fmt::format("{}: {}", place(entry.first), option.key);
        items.push_back(raw(scalar(entry.first, at) + "=" + scalar(entry.second, at), at));
      }
    } else {
      items.push_back(raw(scalar(node, origin), origin));
    }
    // Aliases can multiply a small file into millions of items.
    if (items.size() > 20000) throw UsageError(origin + ": more than the limit of 20000 items");
  }

  std::vector<RawValue> values(const Option& option, const YAML::Node& node,
                               const std::string& origin) const {
    if (option.shape != Shape::list) return {raw(scalar(node, origin), origin)};
    std::vector<RawValue> items;
    if (node.IsSequence()) {
      for (const auto& item : node) {
        add_item(option, item, fmt::format("{}: {}", place(item), option.key), items);
      }
    } else if (!node.IsNull()) {
      add_item(option, node, origin, items);
    }
    return items;
  }

  std::string name_;
  std::string base_folder_;
};

// What editors and web pages leave in a file, and the eye cannot see.
std::string_view unseen_characters(const std::string& text) {
  if (contains(text, "\xc2\xa0"))
    return "; the file has a no-break space, which is no space to YAML";
  return contains(text, "\n\t") ? "; a line is indented with a tab, where YAML needs spaces" : "";
}

}  // namespace

Layer parse_yaml_settings(std::string text, const std::string& name,
                          const std::string& base_folder) {
  // YAML lets a lone CR end a line, but yaml-cpp reads on, so one comment would hide the whole
  // file.
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  try {
    return Reader(name, base_folder).read(text);
  } catch (const YAML::DeepRecursion& error) {
    throw UsageError(fmt::format("{}: nested deeper than the limit of {}", name, error.depth()));
  } catch (const YAML::Exception& error) {
    throw UsageError(fmt::format("{}:{}:{}: not valid YAML: {}{}", name, error.mark.line + 1,
                                 error.mark.column + 1, error.msg, unseen_characters(text)));
  }
}

}  // namespace archreg
