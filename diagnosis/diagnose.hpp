#pragma once

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/evidence.hpp"
#include "support/secrets.hpp"

namespace archreg {

// The first rule that fits, or `unknown`, with the evidence attached and secrets masked.
Diagnosis diagnose(const Evidence& evidence, const Secrets& secrets);

}  // namespace archreg
