#pragma once

#include <string>

#include <archreg/archreg.h>

namespace archreg {

// Null if memory has run out.
archreg_answer* make_answer(std::string json) noexcept;
archreg_answer* make_error_answer(const char* message) noexcept;

}  // namespace archreg
