#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inspector/inspection.hpp"

namespace archreg {

struct CacheUse {
  bool hit = false;
  std::string algorithm;
  std::string key;
  std::string warning;  // Why the result could not be stored.
};

// What is known of one plugin.
struct PluginState {
  Plugin plugin;
  std::shared_ptr<const Inspection> inspection;
  CacheUse cache;

  // In a daemon: `inspection` is only a stand-in, at first with the names in the plugin's ELF note.
  bool is_pending = false;
  bool is_partial = false;  // That stand-in is real, but has been asked only about some names.
};

struct Question {
  std::string architecture;
  Strings required_capabilities;  // NAME, or NAME=VALUE.
  std::string plugin;             // Empty to ask all.
  // A list holds what plugins list, and no name that is served indirectly.
  bool is_for_list = false;
  std::string format;  // If set, only plugins that may read models of this format are asked.
  std::optional<ResolveType> by_type;  // If this is set, it is asked in the place of the name.

  Request request() const { return by_type ? Request(*by_type) : Describe{architecture}; }
};

// One plugin's part in an answer. Its pointers are good for as long as the catalog is.
struct Result {
  const PluginState* source = nullptr;
  Status status = Status::unsupported;
  const Architecture* architecture = nullptr;
  std::optional<Diagnosis> diagnosis;
  std::string asked_as;  // For a model: which of its architectures this is about.

  std::optional<CacheUse>
      cache;  // This is set if the rehearsal has an entry apart from `source`'s.
};

struct Answer {
  std::string architecture;
  Status status = Status::unsupported;
  Strings suggestions;
  std::optional<Diagnosis> diagnosis;
  std::vector<Result> results;  // By status.
  std::size_t plugins_asked = 0;

  // If this is set, there is no answer until that plugin has replied to `request`.
  const PluginState* waiting_for = nullptr;
  Request request;
};

}  // namespace archreg
