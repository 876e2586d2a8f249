#pragma once

#include "support/strings.hpp"

namespace archreg {

// Options that name a further repository of the hub, beside a launch's model. The key of a JSON
// value is written "--option.key", and "--option.*" stands for each key.
struct CompanionSyntax {
  std::string kind;  // "tokenizer", "config", "weights" or "gguf".
  Strings options;
  Strings revision_options;
  bool follows_revision = false;  // Without a revision of its own, it has the model's.
  Strings local_options;          // If `options` take no path, the first of these does.

  bool operator==(const CompanionSyntax&) const = default;
};

// What an engine fetches from the hub for a launch. Among options, "$NAME" is a variable that is
// on, and "$NAME=off" one that is set and off.
struct HubSyntax {
  std::vector<CompanionSyntax> companions;
  Strings code_revision_options;
  Strings other_hub_options;  // With one of these, names are not those of the Hugging Face hub.
  Strings offline_options;
  Strings no_projector_options;  // With one of these, it takes no projector from the repository.
  Strings head_options;          // These name a kind of draft head, which it takes from there too.

  bool operator==(const HubSyntax&) const = default;
};

class YamlDocument;
// Reads a manifest's key `hub`, if it has one. Throws UsageError.
HubSyntax read_hub_syntax(const YamlDocument& manifest);

}  // namespace archreg
