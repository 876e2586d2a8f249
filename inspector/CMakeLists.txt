add_subdirectory(process)
add_subdirectory(protocol)
add_subdirectory(elf)
add_subdirectory(diagnosis)
add_subdirectory(supervisor)
add_subdirectory(worker)

archreg_library(inspector
  SOURCES inspection.cpp inspector.cpp native_inspection.cpp python_inspection.cpp worker_runs.cpp
  PUBLIC archreg_config archreg_diagnosis archreg_process)
add_dependencies(archreg_inspector archreg_supervisor archreg_worker archreg_digest_probe)
