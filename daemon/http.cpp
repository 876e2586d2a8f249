#include "daemon/http.hpp"

#include <nlohmann/json.hpp>

#include "support/error.hpp"
#include "support/url.hpp"

namespace archreg {

HttpResponse problem(unsigned status, std::string_view detail) {
  return problem(status, detail, Json::object());
}

HttpResponse problem(unsigned status, std::string_view detail, const Json& extra) {
  Json document{{"type", "about:blank"},
                {"title", reason_phrase(status)},
                {"status", status},
                {"detail", detail}};
  document.update(extra);
  return {status, json_text(document) + "\n", "application/problem+json"};
}

std::string decode_or_refuse(std::string_view text) {
  auto decoded = url_decode(text);
  if (!decoded) throw UsageError("the URL has a % that two hexadecimal digits do not follow");
  return std::move(*decoded);
}

Parameters::Parameters(const HttpRequest& request,
                       std::initializer_list<std::string_view> allowed) {
  const std::size_t mark = request.target.find('?');
  if (mark == std::string_view::npos) return;
  for (const std::string& pair : split(request.target.substr(mark + 1), "&")) {
    const std::size_t equals = pair.find('=');
    const std::string name = decode_or_refuse(pair.substr(0, equals));
    if (std::ranges::find(allowed, name) == allowed.end()) {
      const std::string names = join(Strings(allowed.begin(), allowed.end()), ", ");
      throw UsageError("unknown parameter '" + name + "'; this route takes " +
                       (names.empty() ? "none" : names));
    }
    const std::string value = equals == std::string::npos ? "" : pair.substr(equals + 1);
    pairs_.emplace_back(name, decode_or_refuse(replace_all(value, "+", " ")));
  }
}

Strings Parameters::all(std::string_view name) const {
  Strings values;
  for (const auto& [each, value] : pairs_) {
    if (each == name) values.push_back(value);
  }
  return values;
}

std::string Parameters::last(std::string_view name) const {
  const Strings values = all(name);
  return values.empty() ? "" : values.back();
}

}  // namespace archreg
