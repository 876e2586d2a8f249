#include "diagnosis/protocol/request.hpp"

#include "support/overloaded.hpp"

namespace archreg {
namespace {

Strings rehearsal_fields(const Rehearse& request) {
  Strings fields{"begin",         "rehearse",
                 request.key,     request.skeleton,
                 request.scratch, request.trusts_remote_code ? "trusted" : "untrusted"};
  std::ranges::move(hardware_fields(request.hardware), std::back_inserter(fields));
  std::ranges::move(program_fields(request.program), std::back_inserter(fields));
  fields.insert(fields.end(), request.arguments.begin(), request.arguments.end());
  return fields;
}

}  // namespace

Strings hardware_fields(const Hardware& hardware) {
  return {hardware.gpu.name,
          std::to_string(hardware.gpu.major),
          std::to_string(hardware.gpu.minor),
          std::to_string(hardware.gpu.memory_bytes),
          hardware.is_gpu_given ? "given" : "default",
          std::to_string(hardware.devices.value_or(0)),
          std::to_string(hardware.memory_budget.value_or(0))};
}

Strings program_fields(const LaunchProgram& program) {
  return {program.name, program.is_module ? "module" : "script",
          program.names_model ? "names_model" : "no_model"};
}

Strings variable_fields(const VariableChanges& variables) {
  Strings fields;
  for (const auto& [name, value] : variables) fields.push_back(value ? name + "=" + *value : name);
  return fields;
}

std::string begin_record(const Request& request) {
  return record_text(std::visit(
      Overloaded{[](const List&) { return Strings{"begin", "list"}; },
                 [](const Describe& each) { return Strings{"begin", "describe", each.name}; },
                 [](const ResolveType& each) {
                   return Strings{"begin", "resolve_type", each.model_type,
                                  each.has_unknown_class ? "unknown_class" : "no_class"};
                 },
                 [](const Rehearse& each) { return rehearsal_fields(each); }},
      request));
}

Request request_from(const Record& begin) {
  const std::string& kind = begin.field(1);
  if (kind == "list") return List{};
  if (kind == "describe") return Describe{begin.name(2)};
  if (kind == "resolve_type") return ResolveType{begin.name(2), begin.field(3) == "unknown_class"};
  if (kind == "rehearse") return Rehearse{.key = begin.name(2)};
  throw MalformedRecord("a request is unknown");
}

}  // namespace archreg
