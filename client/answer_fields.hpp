// Reading an answer's JSON. Each function takes a null for a part that is not there.
#pragma once

#include <array>
#include <nlohmann/json.hpp>

#include "support/json.hpp"

namespace archreg::fields {

inline const Json* child(const Json* parent, const char* key) {
  return parent != nullptr && key != nullptr && parent->contains(key) ? &(*parent)[key] : nullptr;
}

inline const Json* item(const Json* list, std::size_t index) {
  return list != nullptr && list->is_array() && index < list->size() ? &(*list)[index] : nullptr;
}

inline const char* text(const Json* value) {
  return value != nullptr && value->is_string() ? value->get_ptr<const std::string*>()->c_str()
                                                : nullptr;
}

inline bool is(const char* value, std::string_view wanted) {
  return value != nullptr && value == wanted;
}

template <typename T>
bool read_value(const Json* found, bool (Json::*has_type)() const noexcept, T* value) {
  if (found == nullptr || !(found->*has_type)()) return false;
  if (value != nullptr) *value = found->get<T>();
  return true;
}

inline bool is_true(const Json* value) { return value != nullptr && *value == true; }

// A caller in C can pass any number for an enum.
inline bool read_memory(const Json* memory, std::size_t figure, std::uint64_t* value) {
  constexpr std::array names{"weights_bytes",
                             "kv_bytes_per_token",
                             "kv_bytes",
                             "context_length",
                             "devices",
                             "device_bytes",
                             "usable_bytes",
                             "activation_bytes",
                             "runtime_bytes",
                             "kv_tokens",
                             "max_context_length",
                             "error_bytes",
                             "needed_bytes",
                             "host_free_bytes",
                             "shared_memory_bytes",
                             "model_context_length",
                             "device_count",
                             "most_usable_bytes",
                             "least_kv_bytes"};
  return figure < names.size() &&
         read_value(child(memory, names.at(figure)), &Json::is_number_unsigned, value);
}

inline bool read_kv_available(const Json* memory, std::int64_t* bytes) {
  return read_value(child(memory, "kv_available_bytes"), &Json::is_number_integer, bytes);
}

// The handle of a diagnosis, a fix or a plan is the address of its object in the answer.
template <typename Handle>
const Handle* handle_of(const Json* part) {
  return part != nullptr && part->is_object() ? reinterpret_cast<const Handle*>(part) : nullptr;
}

template <typename Handle>
const Json* field(const Handle* handle, const char* key) {
  return child(reinterpret_cast<const Json*>(handle), key);
}

}  // namespace archreg::fields
