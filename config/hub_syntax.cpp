#include "config/hub_syntax.hpp"

#include "config/manifest_section.hpp"

namespace archreg {
namespace {

CompanionSyntax read_companion(const YamlDocument& document, const YAML::Node& node) {
  const ManifestSection entry(
      document, node, {"kind", "options", "revision_options", "follows_revision", "local_options"});
  if (entry.names("options").empty()) entry.refuse("options", "at least one option is needed");
  return {entry.one_of("kind", {"tokenizer", "config", "weights", "gguf"}), entry.names("options"),
          entry.names("revision_options"), entry.flag("follows_revision"),
          entry.names("local_options")};
}

}  // namespace

HubSyntax read_hub_syntax(const YamlDocument& manifest) {
  const YAML::Node node = manifest.root()["hub"];
  if (!node) return {};
  const ManifestSection hub(manifest, node,
                            {"companions", "code_revision_options", "other_hub_options",
                             "offline_options", "no_projector_options", "head_options"});
  HubSyntax syntax{.code_revision_options = hub.names("code_revision_options"),
                   .other_hub_options = hub.names("other_hub_options"),
                   .offline_options = hub.names("offline_options"),
                   .no_projector_options = hub.names("no_projector_options"),
                   .head_options = hub.names("head_options")};
  const YAML::Node companions = node["companions"];
  if (!companions) return syntax;
  if (!companions.IsSequence()) hub.refuse("companions", "expected a list");
  for (const YAML::Node& each : companions)
    syntax.companions.push_back(read_companion(manifest, each));
  return syntax;
}

}  // namespace archreg
