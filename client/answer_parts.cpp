// The getters of an answer's diagnoses, fixes and plans.

#include <archreg/archreg.h>

#include "client/answer_fields.hpp"

using archreg::Json;
using namespace archreg::fields;

namespace {

uint64_t figure_of(const archreg_plan* plan, const char* key) {
  uint64_t value = 0;
  read_value(field(plan, key), &Json::is_number_unsigned, &value);
  return value;
}

}  // namespace

const char* archreg_diagnosis_cause(const archreg_diagnosis* diagnosis) {
  return text(field(diagnosis, "cause"));
}

const char* archreg_diagnosis_culprit(const archreg_diagnosis* diagnosis) {
  return text(field(diagnosis, "culprit"));
}

const char* archreg_diagnosis_summary(const archreg_diagnosis* diagnosis) {
  return text(field(diagnosis, "summary"));
}

const char* archreg_diagnosis_remedy(const archreg_diagnosis* diagnosis) {
  return text(field(diagnosis, "remedy"));
}

bool archreg_diagnosis_is_proven(const archreg_diagnosis* diagnosis) {
  return is_true(field(diagnosis, "proven"));
}

bool archreg_diagnosis_is_warning(const archreg_diagnosis* diagnosis) {
  return is(text(field(diagnosis, "severity")), "warning");
}

const char* archreg_diagnosis_search(const archreg_diagnosis* diagnosis) {
  return text(child(field(diagnosis, "search"), "outcome"));
}

const archreg_fix* archreg_diagnosis_fix(const archreg_diagnosis* diagnosis) {
  return handle_of<archreg_fix>(field(diagnosis, "fix"));
}

const archreg_diagnosis* archreg_diagnosis_other_fault(const archreg_diagnosis* diagnosis,
                                                       size_t index) {
  return handle_of<archreg_diagnosis>(item(field(diagnosis, "other_faults"), index));
}

const char* archreg_fix_command(const archreg_fix* fix) { return text(field(fix, "command")); }

const char* archreg_fix_argument(const archreg_fix* fix, size_t index) {
  return text(item(field(fix, "arguments"), index));
}

const char* archreg_fix_variable(const archreg_fix* fix, size_t index, const char** value) {
  const Json* variables = field(fix, "environment");
  if (variables == nullptr || !variables->is_object() || index >= variables->size()) return nullptr;
  const auto variable = std::next(variables->begin(), static_cast<std::ptrdiff_t>(index));
  if (value != nullptr) *value = text(&variable.value());
  return variable.key().c_str();
}

const char* archreg_fix_secret_variable(const archreg_fix* fix, size_t index) {
  return text(item(field(fix, "secret_variables"), index));
}

const char* archreg_fix_cost(const archreg_fix* fix, size_t index) {
  return text(item(field(fix, "costs"), index));
}

bool archreg_fix_is_proven(const archreg_fix* fix) { return is_true(field(fix, "proven")); }

const char* archreg_plan_plugin(const archreg_plan* plan) { return text(field(plan, "plugin")); }

const char* archreg_plan_note(const archreg_plan* plan, size_t index) {
  return text(item(field(plan, "notes"), index));
}

const char* archreg_plan_device(const archreg_plan* plan) { return text(field(plan, "device")); }

uint64_t archreg_plan_devices(const archreg_plan* plan) { return figure_of(plan, "devices"); }

uint64_t archreg_plan_context_length(const archreg_plan* plan) {
  return figure_of(plan, "context_length");
}

uint64_t archreg_plan_kv_tokens(const archreg_plan* plan) { return figure_of(plan, "kv_tokens"); }

// A plan has the fields of a fix among its own.
const archreg_fix* archreg_plan_launch(const archreg_plan* plan) {
  return archreg_plan_devices(plan) != 0 ? reinterpret_cast<const archreg_fix*>(plan) : nullptr;
}

const archreg_diagnosis* archreg_plan_diagnosis(const archreg_plan* plan) {
  return handle_of<archreg_diagnosis>(field(plan, "diagnosis"));
}

bool archreg_plan_get_memory(const archreg_plan* plan, archreg_memory_figure figure,
                             uint64_t* value) {
  return read_memory(field(plan, "memory"), figure, value);
}

bool archreg_plan_get_kv_available(const archreg_plan* plan, int64_t* bytes) {
  return read_kv_available(field(plan, "memory"), bytes);
}
