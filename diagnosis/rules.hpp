#pragma once

// A rule is a pure function that recognises one cause. It fills in the cause, culprit, summary,
// remedy and its own facts, or gives nothing.

#include <optional>

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/evidence.hpp"

namespace archreg::rules {

using Finding = std::optional<Diagnosis>;

// The first rule that fits decides. What is proven comes before its symptom, and the specific
// before the general. Each is defined in the rules_*.cpp file for its kind of evidence.
#define ARCHREG_RULES(RULE)    \
  RULE(invalid_subject)        \
  RULE(proven_preload)         \
  RULE(proven_library_path)    \
  RULE(proven_python_path)     \
  RULE(proven_variable)        \
  RULE(out_of_memory)          \
  RULE(noted_shortage)         \
  RULE(refused_template)       \
  RULE(invalid_dependency)     \
  RULE(refused_mapping)        \
  RULE(missing_library)        \
  RULE(symbol_version)         \
  RULE(missing_symbol)         \
  RULE(unexplained_load_error) \
  RULE(abi_mismatch)           \
  RULE(not_a_plugin)           \
  RULE(fips_blocked)           \
  RULE(python_fips_blocked)    \
  RULE(shadowed_module)        \
  RULE(mismatched_tensors)     \
  RULE(unfitting_package)      \
  RULE(known_error)            \
  RULE(missing_module)         \
  RULE(version_conflict)       \
  RULE(bare_exception)         \
  RULE(python_error)           \
  RULE(plugin_error)           \
  RULE(declined)               \
  RULE(preload_on_stack)       \
  RULE(timeout)                \
  RULE(killed)                 \
  RULE(illegal_instruction)    \
  RULE(crash)                  \
  RULE(unexplained_output)     \
  RULE(exited)

#define ARCHREG_DECLARE_RULE(name) Finding name(const Evidence& evidence);
ARCHREG_RULES(ARCHREG_DECLARE_RULE)
#undef ARCHREG_DECLARE_RULE

// Several rules end in this diagnosis. `fault` says what is wrong with the copy that was used.
Diagnosis shadowed_library(const Shadowing& copies, const std::string& fault);

// Adds to an invalid_argument what the adapter has found out about the argument.
void name_argument(const RehearsalReport& report, Diagnosis& diagnosis);

}  // namespace archreg::rules
