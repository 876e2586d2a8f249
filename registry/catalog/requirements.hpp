#pragma once

#include "registry/catalog/answer.hpp"

namespace archreg {

// Lowers a supported result that lacks a required capability, or does not tell of one.
void apply_requirements(const Question& question, Result& result);

}  // namespace archreg
