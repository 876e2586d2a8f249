#include "support/json.hpp"

#include <nlohmann/json.hpp>

#include "support/error.hpp"

namespace archreg {

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::optional<Json> parse_json(std::string_view text) {
  const auto refuse_deep_nesting = [](int depth, Json::parse_event_t, Json&) {
    if (depth > 64) throw Error("nested too deeply");
    return true;
  };
  try {
    return Json::parse(text, refuse_deep_nesting);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::string error_json(std::string_view message) {
  return json_text(Json{{"schema", json_schema}, {"error", message}});
}

}  // namespace archreg
