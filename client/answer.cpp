#include "client/answer.hpp"

#include <array>
#include <mutex>
#include <nlohmann/json.hpp>

#include "client/answer_fields.hpp"

using archreg::Json;
using namespace archreg::fields;

// Parsed on first use, since many callers only pass the text on.
struct archreg_answer {
  std::string text;
  mutable std::once_flag is_parsed;
  mutable Json document;
};

namespace {

constexpr const char* exhausted = R"({"schema":1,"error":"out of memory or descriptors"})";

const Json* root(const archreg_answer* answer) {
  if (answer == nullptr) return nullptr;
  std::call_once(answer->is_parsed,
                 [&] { answer->document = archreg::parse_json(answer->text).value_or(Json()); });
  return &answer->document;
}

// The status leads the document, so a caller that wants nothing else is spared the parsing.
std::string_view status_of(const archreg_answer* answer) {
  constexpr std::string_view opening = R"({"schema":)";
  constexpr std::string_view key = R"(,"status":")";
  const std::string_view json = archreg_answer_json(answer);
  const std::size_t place = json.find(key);
  if (json.starts_with(opening) && place < json.find_first_of("{[", 1)) {
    const std::string_view rest = json.substr(place + key.size());
    return rest.substr(0, rest.find('"'));
  }
  const char* status = text(child(root(answer), "status"));
  return status != nullptr ? status : "";
}

const Json* deciding(const archreg_answer* answer, const char* field) {
  return child(item(child(root(answer), "results"), 0), field);
}

const Json* capability_of(const archreg_answer* answer, const char* name) {
  return child(deciding(answer, "capabilities"), name);
}

// A caller in C can pass any number for an enum.
const Json* of_stage(const archreg_answer* answer, const char* part, std::size_t index) {
  constexpr std::array names{"config", "tokenizer", "build", "weights", "memory", "serving"};
  return child(child(deciding(answer, "rehearsal"), part),
               index < names.size() ? names.at(index) : nullptr);
}

}  // namespace

archreg_answer* archreg::make_answer(std::string json) noexcept {
  return new (std::nothrow) archreg_answer{std::move(json)};
}

archreg_answer* archreg::make_error_answer(const char* message) noexcept {
  try {
    return make_answer(error_json(message));
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void archreg_answer_free(archreg_answer* answer) { delete answer; }

const char* archreg_answer_json(const archreg_answer* answer) {
  return answer != nullptr ? answer->text.c_str() : exhausted;
}

archreg_status archreg_answer_status(const archreg_answer* answer) {
  const std::string_view status = status_of(answer);
  if (status == "supported") return ARCHREG_SUPPORTED;
  if (status == "failed") return ARCHREG_FAILED;
  if (status == "undetermined") return ARCHREG_UNDETERMINED;
  if (status == "unsupported") return ARCHREG_UNSUPPORTED;
  return child(root(answer), "architectures") != nullptr ? ARCHREG_SUPPORTED : ARCHREG_ERROR;
}

const char* archreg_answer_error(const archreg_answer* answer) {
  if (answer == nullptr) return "out of memory or descriptors";
  if (archreg_answer_status(answer) != ARCHREG_ERROR) return nullptr;
  const char* message = text(child(root(answer), "error"));
  return message != nullptr ? message : "the reply is not an answer of archreg's";
}

archreg_verdict archreg_answer_verdict(const archreg_answer* answer) {
  const char* verdict = text(child(root(answer), "verdict"));
  if (verdict == nullptr) return ARCHREG_VERDICT_NONE;
  if (is(verdict, "starts")) return ARCHREG_VERDICT_STARTS;
  if (is(verdict, "refused")) return ARCHREG_VERDICT_REFUSED;
  return is(verdict, "serves_wrongly") ? ARCHREG_VERDICT_SERVES_WRONGLY
                                       : ARCHREG_VERDICT_NOT_JUDGED;
}

const char* archreg_answer_allowed(const archreg_answer* answer, size_t index) {
  return text(item(child(root(answer), "allowed"), index));
}

const char* archreg_answer_architecture(const archreg_answer* answer) {
  return text(child(root(answer), "architecture"));
}

const char* archreg_answer_cause(const archreg_answer* answer) {
  return archreg_diagnosis_cause(archreg_answer_diagnosis(answer));
}

const char* archreg_answer_culprit(const archreg_answer* answer) {
  return archreg_diagnosis_culprit(archreg_answer_diagnosis(answer));
}

const char* archreg_answer_summary(const archreg_answer* answer) {
  return archreg_diagnosis_summary(archreg_answer_diagnosis(answer));
}

const char* archreg_answer_remedy(const archreg_answer* answer) {
  return archreg_diagnosis_remedy(archreg_answer_diagnosis(answer));
}

bool archreg_answer_is_proven(const archreg_answer* answer) {
  return archreg_diagnosis_is_proven(archreg_answer_diagnosis(answer));
}

bool archreg_answer_is_warning(const archreg_answer* answer) {
  return archreg_diagnosis_is_warning(archreg_answer_diagnosis(answer));
}

const char* archreg_answer_suggestion(const archreg_answer* answer, size_t index) {
  return text(item(child(root(answer), "suggestions"), index));
}

const char* archreg_answer_plugin(const archreg_answer* answer) {
  return text(deciding(answer, "plugin"));
}

bool archreg_answer_get_bool(const archreg_answer* answer, const char* capability, bool* value) {
  return read_value(capability_of(answer, capability), &Json::is_boolean, value);
}

bool archreg_answer_get_integer(const archreg_answer* answer, const char* capability,
                                int64_t* value) {
  return read_value(capability_of(answer, capability), &Json::is_number_integer, value);
}

bool archreg_answer_get_number(const archreg_answer* answer, const char* capability,
                               double* value) {
  return read_value(capability_of(answer, capability), &Json::is_number, value);
}

const char* archreg_answer_get_string(const archreg_answer* answer, const char* capability) {
  return text(capability_of(answer, capability));
}

const char* archreg_answer_get_item(const archreg_answer* answer, const char* capability,
                                    size_t index) {
  return text(item(capability_of(answer, capability), index));
}

archreg_stage_state archreg_answer_stage(const archreg_answer* answer, archreg_stage stage) {
  const char* state = text(of_stage(answer, "stages", stage));
  if (state == nullptr) return ARCHREG_STATE_NOT_REHEARSED;
  if (is(state, "passed")) return ARCHREG_STATE_PASSED;
  if (is(state, "warned")) return ARCHREG_STATE_WARNED;
  if (is(state, "failed")) return ARCHREG_STATE_FAILED;
  return is(state, "skipped") ? ARCHREG_STATE_SKIPPED : ARCHREG_STATE_NOT_JUDGED;
}

const char* archreg_answer_stage_reason(const archreg_answer* answer, archreg_stage stage) {
  return text(of_stage(answer, "reasons", stage));
}

bool archreg_answer_get_memory(const archreg_answer* answer, archreg_memory_figure figure,
                               uint64_t* value) {
  return read_memory(child(deciding(answer, "rehearsal"), "memory"), figure, value);
}

bool archreg_answer_get_kv_available(const archreg_answer* answer, int64_t* bytes) {
  return read_kv_available(child(deciding(answer, "rehearsal"), "memory"), bytes);
}

const char* archreg_answer_device(const archreg_answer* answer) {
  return text(child(deciding(answer, "rehearsal"), "device"));
}

const archreg_diagnosis* archreg_answer_diagnosis(const archreg_answer* answer) {
  return handle_of<archreg_diagnosis>(child(root(answer), "diagnosis"));
}

const archreg_plan* archreg_answer_plan(const archreg_answer* answer, size_t index) {
  return handle_of<archreg_plan>(item(child(root(answer), "plans"), index));
}
