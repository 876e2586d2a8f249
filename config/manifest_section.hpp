#pragma once

#include <fmt/format.h>

#include "config/yaml_document.hpp"
#include "support/error.hpp"

namespace archreg {

// Reads typed values from one mapping of a manifest.
class ManifestSection {
 public:
  ManifestSection(const YamlDocument& document, const YAML::Node& node, const Strings& keys)
      : document_(document), node_(node) {
    document_.check_keys(node_, keys);
  }

  [[noreturn]] void refuse(const std::string& key, const std::string& problem) const {
    throw UsageError(origin(key) + ": " + problem);
  }

  void require(const std::string& key) const {
    if (!node_[key]) refuse(key, "this key is needed");
  }

  std::string text(const std::string& key) const {
    return node_[key] ? YamlDocument::scalar(node_[key], origin(key)) : "";
  }

  std::string one_of(const std::string& key, const Strings& choices) const {
    require(key);
    check_choice(key, text(key), choices);
    return text(key);
  }

  bool flag(const std::string& key) const {
    bool value = false;
    if (node_[key] && !YAML::convert<bool>::decode(node_[key], value)) {
      refuse(key, "expected true or false");
    }
    return value;
  }

  // One text alone stands for a list of one.
  Strings texts(const std::string& key) const {
    if (!node_[key] || node_[key].IsNull()) return {};
    Strings items;
    if (!node_[key].IsSequence()) items.push_back(text(key));
    for (const YAML::Node& item : node_[key]) {
      items.push_back(YamlDocument::scalar(item, document_.place(item) + ": " + key));
    }
    return items;
  }

  Strings names(const std::string& key) const {
    Strings items = texts(key);
    for (const std::string& item : items) {
      if (!is_valid_name(item) || contains(item, " ")) {
        refuse(key,
               fmt::format("'{}' is not one name; write a list as [a, b]", item.substr(0, 64)));
      }
    }
    return items;
  }

  void check_choice(const std::string& key, const std::string& value,
                    const Strings& choices) const {
    if (has(choices, value)) return;
    refuse(key, fmt::format("expected one of {}, not '{}'", join(choices, ", "), value));
  }

 private:
  // An absent key is placed where its mapping starts.
  std::string origin(const std::string& key) const {
    for (const auto& entry : node_) {
      if (entry.first.Scalar() == key) return document_.place(entry.first) + ": " + key;
    }
    return document_.place(node_) + ": " + key;
  }

  const YamlDocument& document_;
  const YAML::Node node_;
};

}  // namespace archreg
