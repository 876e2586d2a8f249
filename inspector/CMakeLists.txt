add_subdirectory(process)
add_subdirectory(protocol)
add_subdirectory(elf)
add_subdirectory(diagnosis)
add_subdirectory(supervisor)
add_subdirectory(worker)
set_target_properties(archreg_worker PROPERTIES UNITY_BUILD OFF)  # C gains nothing by it.

archreg_library(inspector
  SOURCES argument_experiments.cpp inspection.cpp inspection_builder.cpp inspector.cpp investigator.cpp
          rehearsal_builder.cpp engine/error_table.cpp engine/manifest.cpp
          runner/forking_runner.cpp runner/one_shot_runner.cpp runner/warm_worker.cpp
          runtime/native_runtime.cpp runtime/python_runtime.cpp
  PUBLIC archreg_config archreg_diagnosis archreg_process
  PRIVATE Boost::headers external::yaml)
# Boost.Regex is slow to compile, and only this file needs it.
set_source_files_properties(engine/error_table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(launch)
add_dependencies(archreg_inspector archreg_supervisor archreg_worker archreg_digest_probe)
