# Both a worker's records and a log's tracebacks go through this.
archreg_library(exception SOURCES exception_analysis.cpp package_pins.cpp PUBLIC archreg_support)

add_subdirectory(protocol)
add_subdirectory(elf)

archreg_library(diagnosis
  SOURCES adapter_story.cpp diagnose.cpp diagnosis_json.cpp diagnosis_text.cpp engine_program.cpp
          error_table.cpp evidence.cpp experiments.cpp pattern.cpp rules_ending.cpp
          rules_environment.cpp rules_loader.cpp
          rules_plugin.cpp rules_python.cpp rules_refusal.cpp rules_launch.cpp serving_story.cpp
          shortage.cpp suspects.cpp tensor_faults.cpp tensor_story.cpp
  PUBLIC archreg_elf archreg_protocol
  PRIVATE archreg_plugin_abi Boost::headers external::yaml)
# Boost.Regex is slow to compile, and only this file needs it.
set_source_files_properties(pattern.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(log)
