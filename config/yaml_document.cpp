#include "config/yaml_document.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <sstream>

#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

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

void refuse_later_documents(const std::string& text, const std::string& name) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ContentFinder first;
  ContentFinder later;
  parser.HandleNextDocument(first);
  for (int count = 0; parser.HandleNextDocument(later); ++count) {
    if (later.line) {
      throw UsageError(
          fmt::format("{}:{}: a second YAML document starts; remove the '---'", name, *later.line));
    }
    if (count == 16) throw UsageError(name + ": not valid YAML: stray punctuation");
  }
}

}  // namespace

std::string_view unseen_characters(const std::string& text) {
  if (contains(text, "\xc2\xa0"))
    return "; the file has a no-break space, which is no space to YAML";
  return contains(text, "\n\t") ? "; a line is indented with a tab, where YAML needs spaces" : "";
}

std::string YamlDocument::read_text(const std::string& path, const std::string& noun) {
  auto text = read_file(path, 1 << 20);
  if (text) return std::move(*text);
  const std::string reason = errno == EFBIG ? "larger than the limit of 1 MiB" : error_text(errno);
  throw UsageError(fmt::format("cannot read the {} {}: {}", noun, path, reason));
}

YamlDocument::YamlDocument(std::string text, std::string name) : name_(std::move(name)) {
  // YAML lets a lone CR end a line, but yaml-cpp reads on, so one comment would hide the whole
  // file.
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  try {
    root_ = YAML::Load(text);
    refuse_later_documents(text, name_);
  } catch (const YAML::DeepRecursion& error) {
    throw UsageError(fmt::format("{}: nested deeper than the limit of {}", name_, error.depth()));
  } catch (const YAML::Exception& error) {
    throw UsageError(fmt::format("{}:{}:{}: not valid YAML: {}{}", name_, error.mark.line + 1,
                                 error.mark.column + 1, error.msg, unseen_characters(text)));
  }
}

std::string YamlDocument::place(const YAML::Node& node) const {
  return fmt::format("{}:{}", name_, std::max(node.Mark().line + 1, 1));
}

void YamlDocument::check_keys(const YAML::Node& mapping, const Strings& known) const {
  if (mapping.IsNull()) return;
  if (!mapping.IsMap())
    throw UsageError(place(mapping) + ": expected lines of the form 'key: value'");
  Strings seen;
  for (const auto& entry : mapping) {
    const std::string key = entry.first.IsScalar() ? entry.first.Scalar().substr(0, 64) : "";
    if (!has(known, key)) {
      const auto distance = [&](const std::string& each) {
        return edit_distance(lower_case(key), each);
      };
      throw UsageError(fmt::format("{}: unknown key '{}'; did you mean '{}'?", place(entry.first),
                                   key, std::ranges::min(known, {}, distance)));
    }
    if (has(seen, key))
      throw UsageError(place(entry.first) + ": " + key + " is set twice; keep one");
    seen.push_back(key);
  }
}

std::string YamlDocument::scalar(const YAML::Node& node, const std::string& origin) {
  if (!node || node.IsNull()) {
    throw UsageError(origin + ": has no value (a lone ~ is YAML's null; write \"~\" for home)");
  }
  if (!node.IsScalar()) throw UsageError(origin + ": expected one value, not a list or mapping");
  if (node.Scalar().find('\0') != std::string::npos) throw UsageError(origin + ": holds a NUL");
  return node.Scalar();
}

}  // namespace archreg
