#include "inspector/protocol/request.hpp"

#include "support/overloaded.hpp"

namespace archreg {

std::string begin_record(const Request& request) {
  return record_text(std::visit(
      Overloaded{[](const List&) { return Strings{"begin", "list"}; },
                 [](const Describe& each) { return Strings{"begin", "describe", each.name}; },
                 [](const ResolveType& each) {
                   return Strings{"begin", "resolve_type", each.model_type,
                                  each.has_unknown_class ? "unknown_class" : "no_class"};
                 }},
      request));
}

Request request_from(const Record& begin) {
  const std::string& kind = begin.field(1);
  if (kind == "list") return List{};
  if (kind == "describe") return Describe{begin.name(2)};
  if (kind == "resolve_type") return ResolveType{begin.name(2), begin.field(3) == "unknown_class"};
  throw MalformedRecord("a request is unknown");
}

}  // namespace archreg
