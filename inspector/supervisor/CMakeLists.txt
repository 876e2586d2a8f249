# Watching a process tree; shared with `archreg run`.
archreg_library(tracing
  SOURCES output_excerpt.cpp proc.cpp stacks.cpp tracer.cpp
  PUBLIC archreg_observation
  PRIVATE PkgConfig::dw)

add_executable(archreg_supervisor confinement.cpp main.cpp supervise.cpp)
target_link_libraries(archreg_supervisor PRIVATE archreg_tracing)
archreg_place(archreg_supervisor ${ARCHREG_PROGRAMS_DIR} archreg-supervisor)
