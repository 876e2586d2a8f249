#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.hpp"

namespace archreg {

using Json = nlohmann::ordered_json;

// The version of every JSON document that archreg prints.
inline constexpr int json_schema = 1;

// Plain ASCII whatever bytes the strings hold, so it is valid UTF-8 and safe on a terminal.
std::string json_text(const Json& value, int indent = -1);

// Nothing if `text` is not JSON or nests more than 64 deep.
std::optional<Json> parse_json(std::string_view text);

// A callback for nlohmann's parser. Throws Error past that depth.
inline constexpr auto refuse_deep_nesting = [](int depth, auto /*event*/, auto& /*value*/) {
  if (depth > 64) throw Error("it nests deeper than the limit of 64");
  return true;
};

Json text_or_null(const std::string& text);

// {"schema", "error"}
std::string error_json(std::string_view message);

}  // namespace archreg
