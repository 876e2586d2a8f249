#pragma once

#include "diagnosis/diagnosis.hpp"
#include "inspector/runner/runner.hpp"

namespace archreg {

// Rehearses a refused launch again without its arguments, and without each of them. If the refusal
// then goes, `diagnosis` becomes an invalid_argument that names them.
void blame_arguments(const Exchange& refusal, const Plugin& plugin,
                     const InspectionContext& context, Diagnosis& diagnosis);

}  // namespace archreg
