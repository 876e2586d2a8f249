add_subdirectory(process)
add_subdirectory(protocol)
add_subdirectory(elf)
add_subdirectory(diagnosis)
add_subdirectory(supervisor)
add_subdirectory(worker)

archreg_library(inspector
  SOURCES inspection.cpp inspection_builder.cpp inspector.cpp investigator.cpp
          engine/manifest.cpp runner/forking_runner.cpp runner/one_shot_runner.cpp
          runtime/native_runtime.cpp runtime/python_runtime.cpp
  PUBLIC archreg_config archreg_diagnosis archreg_process
  PRIVATE PkgConfig::yaml)
add_dependencies(archreg_inspector archreg_supervisor archreg_worker archreg_digest_probe)
