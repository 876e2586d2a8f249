add_subdirectory(process)
add_subdirectory(supervisor)
add_subdirectory(worker)
set_target_properties(archreg_worker PROPERTIES UNITY_BUILD OFF)  # C gains nothing by it.

archreg_library(inspector
  SOURCES argument_experiments.cpp inspection.cpp inspection_builder.cpp inspector.cpp
          investigator.cpp rehearsal_builder.cpp
          runner/forking_runner.cpp runner/one_shot_runner.cpp runner/warm_worker.cpp
          runtime/native_runtime.cpp runtime/python_runtime.cpp
  PUBLIC archreg_config archreg_diagnosis archreg_process)
add_dependencies(archreg_inspector archreg_supervisor archreg_worker archreg_digest_probe)
