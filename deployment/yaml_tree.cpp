#include "deployment/yaml_tree.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>
#include <utility>

#include "config/yaml_document.hpp"
#include "deployment/limits.hpp"
#include "diagnosis/pattern.hpp"

namespace archreg {

struct Yaml::Node {
  enum class Kind { null, scalar, list, mapping } kind = Kind::null;
  std::shared_ptr<const std::string> file;
  int line = 1;
  char block_style = 0;
  bool is_plain = false;
  std::string tag;
  std::string text;
  std::vector<Yaml> items;
  std::vector<Entry> entries;
};

namespace {

using NodeKind = Yaml::Node::Kind;

// yaml-cpp's own tree has no merging, and no bound on what aliases stand for.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& text, const std::string& file)
      : text_(text), file_(std::make_shared<const std::string>(file)) {}

  std::vector<Yaml> take() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // After some stray punctuation, yaml-cpp would give empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "stray punctuation");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({}, anchor, mark.line);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw YAML::ParserException(mark, "an alias stands inside its own anchor");
    aliased_ += found->second.weight;
    if (aliased_ > limits::aliased_bytes + limits::aliased_bytes_per_byte * mark.pos)
      refuse(mark, "its aliases stand for more than the limit of 16 MiB and 16 times its own size");
    if (open_.size() + found->second.depth > limits::yaml_depth) refuse_depth(mark);
    add(found->second, YAML::NullAnchor, mark.line);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    auto node = start(NodeKind::scalar, mark);
    node->text = without_mark_bytes(value);
    node->tag = tag;
    node->is_plain = tag == "?";
    node->block_style = node->is_plain ? '\0' : block_style_at(mark.pos);
    add({Yaml(std::move(node)), node_weight + value.size()}, anchor, mark.line);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(NodeKind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(NodeKind::mapping, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  static constexpr std::size_t node_weight = 16;
  struct Built {
    Yaml value;
    std::size_t weight = node_weight;
    std::size_t depth = 0;
  };
  struct Open {
    std::shared_ptr<Yaml::Node> node;
    YAML::anchor_t anchor;
    Built whole;
    bool has_key = false;
  };

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& problem) const {
    throw UsageError(FileLine{*file_, mark.line + 1}.text() + ": " + problem);
  }
  [[noreturn]] void refuse_depth(const YAML::Mark& mark) const {
    refuse(mark, fmt::format("nested deeper than the limit of {}", limits::yaml_depth));
  }

  // An anchor or a tag may come first.
  char block_style_at(std::size_t at) const {
    while (at < text_.size() && contains("&!", text_.substr(at, 1)))
      at = text_.find_first_not_of(' ', text_.find_first_of(" \n", at));
    return at < text_.size() && contains("|>", text_.substr(at, 1)) ? text_[at] : '\0';
  }

  std::shared_ptr<Yaml::Node> start(NodeKind kind, const YAML::Mark& mark) const {
    return std::make_shared<Yaml::Node>(Yaml::Node{kind, file_, mark.line + 1});
  }

  void open(NodeKind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (open_.size() == limits::yaml_depth) refuse_depth(mark);
    open_.push_back({start(kind, mark), anchor});
    open_.back().node->tag = tag;
  }

  // Of two equal keys the later counts, and a mapping's own keys win over merged ones.
  static std::vector<Yaml::Entry> merged(std::vector<Yaml::Entry> written) {
    std::vector<Yaml::Entry> entries;
    std::vector<Yaml> sources;
    std::map<std::string, std::size_t> places;
    for (Yaml::Entry& entry : written) {
      if (entry.key == "<<") {
        sources.push_back(entry.value);
        std::ranges::copy(entry.value.items(), std::back_inserter(sources));
      } else if (const auto [place, is_new] = places.emplace(entry.key, entries.size()); is_new) {
        entries.push_back(std::move(entry));
      } else {
        entries[place->second] = std::move(entry);
      }
    }
    for (const Yaml& source : sources) {
      for (const Yaml::Entry& entry : source.entries()) {
        if (places.emplace(entry.key, entries.size()).second) entries.push_back(entry);
      }
    }
    return entries;
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    last.node->entries = merged(std::move(last.node->entries));
    const int line = last.node->line - 1;
    add({Yaml(std::move(last.node)), last.whole.weight, last.whole.depth + 1}, last.anchor, line);
  }

  void add(const Built& built, YAML::anchor_t anchor, int line) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = built;
    if (open_.empty()) {
      if (built.value) documents_.push_back(built.value);
      return;
    }
    Open& parent = open_.back();
    parent.whole.weight += built.weight;
    parent.whole.depth = std::max(parent.whole.depth, built.depth);
    if (parent.node->kind == NodeKind::list) {
      parent.node->items.push_back(built.value);
    } else if (std::exchange(parent.has_key, !parent.has_key)) {
      parent.node->entries.back().value = built.value;
    } else if (built.value.is_mapping()) {  // This is how YAML reads {{ .Values.name }}.
      throw MalformedYaml(FileLine{*file_, line + 1}.text() + ": a mapping is used as a key");
    } else {
      parent.node->entries.push_back({built.value.text(), {}, line + 1});
    }
  }

  const std::string& text_;
  std::shared_ptr<const std::string> file_;
  std::vector<Yaml> documents_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Built> anchors_;
  std::size_t aliased_ = 0;
  int document_start_ = -1;
};

}  // namespace

const Yaml::Node& Yaml::node() const {
  static const Node null{.file = std::make_shared<const std::string>()};
  return node_ ? *node_ : null;
}

bool Yaml::is_scalar() const { return node().kind == NodeKind::scalar; }
bool Yaml::is_list() const { return node().kind == NodeKind::list; }
bool Yaml::is_mapping() const { return node().kind == NodeKind::mapping; }
const std::string& Yaml::text() const { return node().text; }
const std::string& Yaml::tag() const { return node().tag; }
bool Yaml::is_plain() const { return node().is_plain; }
const std::vector<Yaml>& Yaml::items() const { return node().items; }
const std::vector<Yaml::Entry>& Yaml::entries() const { return node().entries; }
FileLine Yaml::place() const { return {*node().file, node().line}; }
int Yaml::text_line() const { return node().line + (node().block_style != 0 ? 1 : 0); }
bool Yaml::keeps_lines() const { return node().block_style == '|'; }

// These three follow YAML 1.1, as Kubernetes and PyYAML do.
bool Yaml::is_true() const {
  static const Strings words = split("true True TRUE yes Yes YES on On ON", " ");
  return is_plain() && has(words, text());
}

bool Yaml::is_false() const {
  static const Strings words = split("false False FALSE no No NO off Off OFF", " ");
  return is_plain() && has(words, text());
}

bool Yaml::is_number() const {
  static const Pattern number(R"(\A[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?\z)");
  return is_plain() && text().size() < 64 && number.find(text());
}

Yaml Yaml::operator[](std::string_view key) const {
  const auto found = std::ranges::find(entries(), key, &Entry::key);
  return found != entries().end() ? found->value : Yaml();
}

bool Yaml::has_key(std::string_view key) const {
  return std::ranges::find(entries(), key, &Entry::key) != entries().end();
}

Yaml Yaml::with_text(std::string text) const {
  auto changed = std::make_shared<Node>(node());
  changed->text = std::move(text);
  return Yaml(std::move(changed));
}

Yaml Yaml::list_of(std::vector<Yaml> items, const Yaml& at) {
  return Yaml(std::make_shared<Node>(Node{.kind = NodeKind::list,
                                          .file = at.node().file,
                                          .line = at.node().line,
                                          .items = std::move(items)}));
}

Yaml Yaml::mapping_of(std::vector<Entry> entries, const Yaml& at) {
  return Yaml(std::make_shared<Node>(Node{.kind = NodeKind::mapping,
                                          .file = at.node().file,
                                          .line = at.node().line,
                                          .entries = std::move(entries)}));
}

std::vector<Yaml> parse_yaml_tree(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  TreeBuilder builder(text, file);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    throw MalformedYaml(fmt::format("{}: not valid YAML: {}{}",
                                    FileLine{file, error.mark.line + 1}.text(), error.msg,
                                    unseen_characters(text)));
  }
  return builder.take();
}

}  // namespace archreg
