#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inspector/inspection.hpp"
#include "registry/cache/inputs.hpp"

namespace archreg {

// Named facts that must all be the same for an entry to hit. Variables are held as digests.
using Conditions = std::map<std::string, std::string>;

// What a failure depends on beyond that.
struct FailureTerms {
  Conditions environment;  // All of it.
  std::string limits;
  std::int64_t created = 0;  // Nanoseconds since the epoch.
  std::int64_t lifetime = 0;
};

// An inspection, and all that it was true under.
struct Entry {
  std::string kind;
  std::string path;
  std::string key;
  Conditions conditions;      // Known before the inspection; they choose the entry's file.
  Conditions variables;       // Those that the plugin declared.
  std::vector<Input> inputs;  // Sorted by path.
  unsigned user = 0;
  std::optional<FailureTerms> failure_terms;

  bool is_storable = true;  // False after passing trouble, or if an input changed meanwhile.
  std::shared_ptr<const Inspection> inspection;

  bool has_expired() const;
};

// docs/cache.md describes the format. This number rises only for a change that a new field cannot
// express.
inline constexpr int cache_format = 2;

std::string encode_entry(const Entry& entry);
std::optional<Entry> decode_entry(std::string_view bytes);  // Nothing if damaged or foreign.

}  // namespace archreg
