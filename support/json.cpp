#include "support/json.hpp"

#include <nlohmann/json.hpp>

namespace archreg {

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::optional<Json> parse_json(std::string_view text) {
  try {
    return Json::parse(text, refuse_deep_nesting);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string error_json(std::string_view message) {
  return json_text(Json{{"schema", json_schema}, {"error", message}});
}

}  // namespace archreg
