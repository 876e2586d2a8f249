#pragma once

// One pure function for each cause. A rule fills in cause, culprit, summary, remedy and its own
// facts, or gives nothing. diagnose.cpp holds their order.

#include <optional>

#include "inspector/diagnosis/diagnosis.hpp"
#include "inspector/diagnosis/evidence.hpp"

namespace archreg::rules {

using Finding = std::optional<Diagnosis>;

// rules_environment.cpp: what surrounds the plugin is at fault.
Finding proven_preload(const Evidence& evidence);
Finding proven_library_path(const Evidence& evidence);
Finding proven_variable(const Evidence& evidence);
Finding preload_on_stack(const Evidence& evidence);
Finding fips_blocked(const Evidence& evidence);

// rules_loader.cpp: the dynamic loader gave up.
Finding invalid_subject(const Evidence& evidence);
Finding invalid_dependency(const Evidence& evidence);
Finding refused_mapping(const Evidence& evidence);
Finding missing_library(const Evidence& evidence);
Finding symbol_version(const Evidence& evidence);
Finding missing_symbol(const Evidence& evidence);
Diagnosis shadowed_library(const Shadowing& copies, const std::string& fault);

// rules_python.cpp: an engine's Python code raised an exception.
Finding proven_python_path(const Evidence& evidence);
Finding python_fips_blocked(const Evidence& evidence);
Finding shadowed_module(const Evidence& evidence);
Finding missing_module(const Evidence& evidence);
Finding version_conflict(const Evidence& evidence);
Finding python_error(const Evidence& evidence);

// rules_plugin.cpp: the result says what is wrong.
Finding abi_mismatch(const Evidence& evidence);
Finding not_a_plugin(const Evidence& evidence);
Finding plugin_error(const Evidence& evidence);
Finding declined(const Evidence& evidence);
Finding unexplained_load_error(const Evidence& evidence);

// rules_ending.cpp: how the process ended says what is wrong.
Finding out_of_memory(const Evidence& evidence);
Finding timeout(const Evidence& evidence);
Finding killed(const Evidence& evidence);
Finding illegal_instruction(const Evidence& evidence);
Finding crash(const Evidence& evidence);
Finding exited(const Evidence& evidence);

}  // namespace archreg::rules
