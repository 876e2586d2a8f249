#pragma once

#include "inspector/diagnosis/diagnosis.hpp"

namespace archreg {

// Adds to an address_in_use the process that listens on its port, if this user may see it.
void name_port_holder(Diagnosis& diagnosis);

}  // namespace archreg
