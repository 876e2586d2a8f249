#pragma once

#include <optional>

#include "diagnosis/diagnosis.hpp"
#include "support/environment.hpp"

namespace archreg {

// As a shell finds it: where PATH has none that is executable, the first file of that name.
std::optional<std::string> locate_program(const std::string& name, const Environment& environment);

// Why the system could not execute this file, if it could not. Nothing is run.
std::optional<Diagnosis> why_unrunnable(const std::string& path, const Environment& environment);

}  // namespace archreg
