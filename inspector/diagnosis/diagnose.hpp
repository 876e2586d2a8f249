#pragma once

#include "inspector/diagnosis/diagnosis.hpp"
#include "inspector/diagnosis/evidence.hpp"
#include "support/secrets.hpp"

namespace archreg {

// The first rule that fits, or `unknown`, with the evidence attached and secrets masked.
Diagnosis diagnose(const Evidence& evidence, const Secrets& secrets);

}  // namespace archreg
