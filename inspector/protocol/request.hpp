#pragma once

// The questions that a worker can be asked. reply.hpp has what it can answer.

#include <compare>
#include <string>
#include <variant>
#include <vector>

#include "inspector/protocol/record.hpp"

namespace archreg {

// Load the plugin or engine, and name its architectures. Every worker does this first.
struct List {
  auto operator<=>(const List&) const = default;
};

// Load what this architecture needs, and tell its capabilities.
struct Describe {
  std::string name;
  auto operator<=>(const Describe&) const = default;
};

// Describe the architecture that the engine would choose for a config of this model type.
struct ResolveType {
  std::string model_type;
  // The config names a class that the engine does not know. Otherwise it names none.
  bool has_unknown_class = false;
  auto operator<=>(const ResolveType&) const = default;
};

using Request = std::variant<List, Describe, ResolveType>;
using Requests = std::vector<Request>;

inline bool has(const Requests& requests, const Request& request) {
  return std::ranges::find(requests, request) != requests.end();
}

// A worker is given each request as this `begin` record, and sends it back as it starts on it.
std::string begin_record(const Request& request);
Request request_from(const Record& begin);

}  // namespace archreg
