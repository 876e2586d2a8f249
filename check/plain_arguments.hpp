#pragma once

#include "support/strings.hpp"

namespace archreg {

// Throws UsageError if any of an engine's arguments could name code or a file. Those from a
// daemon's client must not: the daemon would import or read it with its own rights.
void refuse_code_and_files(const Strings& arguments);

bool names_code_or_file(const std::string& argument);

}  // namespace archreg
