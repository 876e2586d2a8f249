#pragma once

#include "diagnosis/diagnosis.hpp"

namespace archreg {

// Adds to an address_in_use the process that listens on its port, if this user may see it.
void name_port_holder(Diagnosis& diagnosis);

// A logger that writes from a thread of its own may lose its last lines as the program exits. If
// the last line that is left is about binding, and another process holds the port, that is why.
void blame_held_port(Diagnosis& diagnosis, std::string_view last_words, const std::string& port);

}  // namespace archreg
